import java.net.URI;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.storm.Config;
import org.apache.storm.kafka.spout.KafkaSpout;
import org.apache.storm.kafka.spout.KafkaSpoutConfig;
import org.apache.storm.redis.bolt.RedisStoreBolt;
import org.apache.storm.redis.common.config.JedisPoolConfig;
import org.apache.storm.redis.common.mapper.RedisDataTypeDescription;
import org.apache.storm.redis.common.mapper.RedisDataTypeDescription.RedisDataType;
import org.apache.storm.redis.common.mapper.RedisStoreMapper;
import org.apache.storm.topology.IRichBolt;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.ITuple;
import org.apache.storm.tuple.Values;

/**
 * The {@code kafka_word_count} example on Apache Storm, in local mode until it is killed.
 *
 * <p>{@code KafkaWordCount [--pipelined] --brokers BROKERS --topic TOPIC --redis URL}
 */
public final class KafkaWordCount {
    private static final String HASH = "wordCount";

    private KafkaWordCount() {}

    public static void main(String[] arguments) throws Exception {
        List<String> flags = List.of(arguments);
        URI redis = URI.create(value(flags, "--redis"));
        var byWord = new Fields("word");

        var topology = new TopologyBuilder();
        topology.setSpout("lines", lines(value(flags, "--brokers"), value(flags, "--topic")));
        topology.setBolt("split", new Split()).localOrShuffleGrouping("lines");
        topology.setBolt("count", new Count(), 2).fieldsGrouping("split", byWord);
        if (flags.contains("--pipelined")) {
            topology.setSpout("pulse", new Pulse());
            topology.setBolt("store", new PipelinedStore(redis, HASH))
                    .fieldsGrouping("count", byWord)
                    .allGrouping("pulse");
        } else {
            // Each task waits out a round trip per tuple, so several are needed to keep Redis busy.
            topology.setBolt("store", store(redis), 8).fieldsGrouping("count", byWord);
        }

        var config = new Config();
        config.setNumAckers(1);
        config.setMaxSpoutPending(5000);
        // A replay would count its words twice.
        config.setMessageTimeoutSecs(300);
        config.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, 100);
        config.put(Config.TOPOLOGY_BATCH_FLUSH_INTERVAL_MILLIS, 10);
        // Room for all that is pending: Storm can strand the rest of a batch that met a full queue.
        config.put(Config.TOPOLOGY_EXECUTOR_RECEIVE_BUFFER_SIZE, 131_072);
        config.put(Config.TOPOLOGY_STATS_SAMPLE_RATE, 0.001);
        config.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, true);
        // By default an idle bolt wakes a thousand times before it sleeps, taking a scarce core.
        config.put(Config.TOPOLOGY_BOLT_WAIT_PROGRESSIVE_LEVEL2_COUNT, 0);
        config.put(Config.TOPOLOGY_BACKPRESSURE_WAIT_PROGRESSIVE_LEVEL2_COUNT, 0);

        LocalMode.start(topology, config);
        Thread.currentThread().join();
    }

    private static KafkaSpout<String, String> lines(String brokers, String topic) {
        return new KafkaSpout<>(KafkaSpoutConfig.builder(brokers, topic)
                .setProp(ConsumerConfig.GROUP_ID_CONFIG, topic)
                .setProp(ConsumerConfig.ISOLATION_LEVEL_CONFIG, "read_committed")
                .setProp(ConsumerConfig.MAX_POLL_RECORDS_CONFIG, 2000)
                .setPollTimeoutMs(5)
                .setRecordTranslator(record -> new Values(record.value()), new Fields("line"))
                .build());
    }

    private static IRichBolt store(URI redis) {
        var pool = new JedisPoolConfig.Builder().setHost(redis.getHost()).setPort(redis.getPort());
        return new RedisStoreBolt(pool.build(), new CountMapper());
    }

    private static String value(List<String> flags, String flag) {
        int at = flags.indexOf(flag);
        if (at < 0 || at + 1 == flags.size()) {
            throw new IllegalArgumentException(flag + " needs a value");
        }
        return flags.get(at + 1);
    }

    private static final class CountMapper implements RedisStoreMapper {
        private static final long serialVersionUID = 1;

        @Override
        public RedisDataTypeDescription getDataTypeDescription() {
            return new RedisDataTypeDescription(RedisDataType.HASH, HASH);
        }

        @Override
        public String getKeyFromTuple(ITuple count) {
            return count.getString(0);
        }

        @Override
        public String getValueFromTuple(ITuple count) {
            return count.getLong(1).toString();
        }
    }
}
