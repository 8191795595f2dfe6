import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Tuple;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Pipeline;

/**
 * Writes counts to a Redis hash in pipelined batches, which Storm's own store bolt cannot.
 * A {@link Pulse} makes it write a batch that is not full.
 */
final class PipelinedStore extends BaseRichBolt {
    private static final long serialVersionUID = 1;
    private static final int BATCH = 1000;

    private final URI address;
    private final String hash;
    private transient Jedis redis;
    private transient List<Tuple> batch;
    private transient OutputCollector out;

    PipelinedStore(URI address, String hash) {
        this.address = address;
        this.hash = hash;
    }

    @Override
    public void prepare(Map<String, Object> config, TopologyContext context, OutputCollector collector) {
        redis = new Jedis(address);
        batch = new ArrayList<>(BATCH);
        out = collector;
    }

    @Override
    public void execute(Tuple input) {
        boolean pulse = input.size() == 0;
        if (!pulse) {
            batch.add(input);
        }
        if (pulse || batch.size() == BATCH) {
            write();
        }
    }

    private void write() {
        try (Pipeline pipeline = redis.pipelined()) {
            for (Tuple count : batch) {
                pipeline.hset(hash, count.getString(0), count.getLong(1).toString());
            }
        }
        batch.forEach(out::ack);
        batch.clear();
    }

    @Override
    public void cleanup() {
        redis.close();
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {}
}
