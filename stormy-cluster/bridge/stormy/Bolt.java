package stormy;

import java.util.Map;
import org.apache.storm.task.IBolt;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.tuple.Tuple;

/** Stands for a task of a stormy bolt, and hands what reaches it to its worker's child. */
public final class Bolt implements IBolt {
    private static final long serialVersionUID = 1;

    @Override
    public void prepare(Map<String, Object> settings, TopologyContext context, OutputCollector collector) {
        Bridge.open(settings, context, collector);
    }

    @Override
    public void execute(Tuple tuple) {
        if (tuple.getSourceStreamId().equals(Bridge.FRAMES)) {
            Bridge.deliver(tuple.getBinary(0));
        } else if (tuple.getSourceStreamId().equals(Bridge.ACTIVATION)) {
            Bridge.setActive(tuple.getBoolean(0));
        }
    }

    @Override
    public void cleanup() {
        Bridge.close();
    }
}
