import java.io.File;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.util.List;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.shade.org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServer;
import org.apache.storm.topology.TopologyBuilder;

/** Storm's local mode, given a ZooKeeper on loopback because its own listens on every address. */
final class LocalMode {
    private static final String LOOPBACK = "127.0.0.1";
    private static final int TICK_MILLIS = 2000;
    private static final int MAX_CLIENTS = 100;

    private LocalMode() {}

    /** Starts a topology that runs until the process ends. */
    static void start(TopologyBuilder topology, Config config) throws Exception {
        File data = Files.createTempDirectory("zookeeper").toFile();
        var zookeeper = ServerCnxnFactory.createFactory(new InetSocketAddress(LOOPBACK, 0), MAX_CLIENTS);
        zookeeper.startup(new ZooKeeperServer(data, data, TICK_MILLIS));
        new LocalCluster.Builder()
                .withDaemonConf(Config.STORM_ZOOKEEPER_SERVERS, List.of(LOOPBACK))
                .withDaemonConf(Config.STORM_ZOOKEEPER_PORT, zookeeper.getLocalPort())
                .withDaemonConf(Config.STORM_LOCAL_HOSTNAME, LOOPBACK)
                .build()
                .submitTopology("word-count", config, topology.createTopology());
    }
}
