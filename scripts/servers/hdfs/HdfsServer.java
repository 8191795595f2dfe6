import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** A NameNode and a DataNode on loopback that keep their data across restarts. */
public final class HdfsServer {
  private HdfsServer() {}

  /** Takes the data directory, the NameNode's port, and a file to create once writes are served. */
  public static void main(String[] args) throws Exception {
    // Hadoop's threads would keep a process alive that has failed to start.
    Thread.currentThread()
        .setUncaughtExceptionHandler(
            (thread, error) -> {
              error.printStackTrace();
              Runtime.getRuntime().halt(1);
            });
    File data = new File(args[0]);
    Path formatted = data.toPath().resolve("formatted");

    Configuration conf = new HdfsConfiguration();
    // Leases are recovered on a heartbeat, and a lost attempt is repeated after a number of them.
    conf.set("dfs.heartbeat.interval", "1s");
    conf.setInt("dfs.namenode.safemode.extension", 0);

    try (MiniDFSCluster cluster =
        new MiniDFSCluster.Builder(conf, data)
            .nameNodePort(Integer.parseInt(args[1]))
            .format(Files.notExists(formatted))
            .skipFsyncForTesting(false)
            .build()) {
      cluster.waitActive();
      Files.writeString(formatted, "");
      Files.writeString(Path.of(args[2]), "");
      Thread.currentThread().join();
    }
  }
}
