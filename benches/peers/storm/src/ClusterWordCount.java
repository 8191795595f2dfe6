import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.spi.ToolProvider;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.TupleUtils;

/**
 * Submits word count with acks to the cluster at STORM_NIMBUS, on two workers. It takes the arguments of
 * cluster-word-count, which is the same topology, and then the name.
 */
public final class ClusterWordCount {
    private ClusterWordCount() {}

    public static void main(String[] arguments) throws Exception {
        var topology = new TopologyBuilder();
        int warmUp = Integer.parseInt(arguments[2]);
        topology.setSpout("lines", new Text(arguments[0], arguments[1], warmUp, Integer.parseInt(arguments[3])));
        topology.setBolt("split", new Split(), 2).shuffleGrouping("lines");
        topology.setBolt("count", new Tally(arguments[1]), 2).fieldsGrouping("split", new Fields("word"));

        var settings = new Config();
        settings.setNumWorkers(2);
        // Its batch sizes stay at one: with larger ones, this topology stalls on two workers.
        settings.setMaxSpoutPending(2000);
        settings.put(Config.TOPOLOGY_STATS_SAMPLE_RATE, 0.001);
        settings.setMessageTimeoutSecs(300);
        String[] nimbus = System.getenv("STORM_NIMBUS").split(":");
        settings.put(Config.NIMBUS_SEEDS, List.of(nimbus[0]));
        settings.put(Config.NIMBUS_THRIFT_PORT, Integer.parseInt(nimbus[1]));

        var classes = Path.of(ClusterWordCount.class.getProtectionDomain().getCodeSource().getLocation().toURI());
        ToolProvider.findFirst("jar").orElseThrow().run(System.out, System.err, "cf", "topology.jar", "-C", classes.toString(), ".");
        System.setProperty("storm.jar", "topology.jar");
        StormSubmitter.submitTopology(arguments[4], settings, topology.createTopology());
    }

    private static void publish(String folder, String name, Object value) {
        try {
            Path draft = Files.writeString(Path.of(folder, "draft-" + name), value.toString());
            Files.move(draft, Path.of(folder, name), StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static final class Text extends BaseRichSpout {
        private static final long serialVersionUID = 1;

        private final String path;
        private final String results;
        private final int warmUp;
        private final int timed;
        private transient List<String> lines;
        private transient SpoutOutputCollector out;
        private int emitted;
        private int acked;
        private long began;

        Text(String path, String results, int warmUp, int timed) {
            this.path = path;
            this.results = results;
            this.warmUp = warmUp;
            this.timed = timed;
        }

        @Override
        public void open(Map<String, Object> settings, TopologyContext context, SpoutOutputCollector collector) {
            out = collector;
            try (var all = Files.lines(Path.of(path))) {
                lines = all.limit(warmUp + timed).toList();
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }

        @Override
        public void nextTuple() {
            // Storm drops what reaches a worker that is still loading its tasks.
            if (emitted == 0 && !(Files.exists(Path.of(results, "ready.0")) && Files.exists(Path.of(results, "ready.1")))) {
                return;
            }
            if (acked == warmUp && began == 0) {
                began = System.nanoTime();
            }
            if (emitted < lines.size() && (emitted != warmUp || began != 0)) {
                out.emit(new Values(lines.get(emitted)), emitted++);
            }
        }

        @Override
        public void ack(Object id) {
            if (++acked == lines.size()) {
                publish(results, "seconds", (System.nanoTime() - began) / 1e9);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("line"));
        }
    }

    private static final class Tally extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        private final HashMap<String, long[]> counts = new HashMap<>();
        private final String results;
        private int task;

        Tally(String results) {
            this.results = results;
        }

        @Override
        public void prepare(Map<String, Object> settings, TopologyContext context) {
            task = context.getThisTaskIndex();
        }

        @Override
        public void execute(Tuple input, BasicOutputCollector out) {
            if (!TupleUtils.isTick(input)) {
                counts.computeIfAbsent(input.getString(0), word -> new long[1])[0]++;
            } else if (Files.exists(Path.of(results, "seconds"))) {
                long digest = 0;
                for (var entry : counts.entrySet()) {
                    digest += (entry.getKey().hashCode() >>> 16) * entry.getValue()[0] * entry.getValue()[0];
                }
                publish(results, "digest." + task, digest);
            } else {
                publish(results, "ready." + task, "");
            }
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return Map.of(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS, 1);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
