import java.util.HashMap;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** Emits each word with the number of times it has been seen. */
final class Count extends BaseBasicBolt {
    private static final long serialVersionUID = 1;

    private final HashMap<String, Long> counts = new HashMap<>();

    @Override
    public void execute(Tuple input, BasicOutputCollector out) {
        String word = input.getString(0);
        out.emit(new Values(word, counts.merge(word, 1L, Long::sum)));
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields("word", "count"));
    }
}
