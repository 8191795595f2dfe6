import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.storm.Config;
import org.apache.storm.testing.AckFailDelegate;
import org.apache.storm.testing.FeederSpout;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** {@code DebugLog FILE} prints what Storm logs, in debug mode, as it counts FILE's first words. */
public final class DebugLog {
    private static final int LINES = 8_000;
    private static final CountDownLatch UNSETTLED = new CountDownLatch(LINES);

    private DebugLog() {}

    public static void main(String[] arguments) throws Exception {
        System.setProperty("log.level", "info");
        var spout = new FeederSpout(new Fields("line"));
        spout.setAckFailDelegate(new Settled());

        var topology = new TopologyBuilder();
        topology.setSpout("lines", spout);
        topology.setBolt("split", new Split(), 2).shuffleGrouping("lines");
        topology.setBolt("count", new Count(), 2).fieldsGrouping("split", new Fields("word"));
        var config = new Config();
        config.setDebug(true);
        config.setMaxSpoutPending(100);

        LocalMode.start(topology, config);
        try (var lines = Files.lines(Path.of(arguments[0]))) {
            lines.limit(LINES).forEach(line -> spout.feed(new Values(line)));
        }
        System.exit(UNSETTLED.await(10, TimeUnit.MINUTES) ? 0 : 1);
    }

    private static final class Settled implements AckFailDelegate {
        private static final long serialVersionUID = 1;

        @Override
        public void ack(Object id) {
            UNSETTLED.countDown();
        }

        @Override
        public void fail(Object id) {
            UNSETTLED.countDown();
        }
    }
}
