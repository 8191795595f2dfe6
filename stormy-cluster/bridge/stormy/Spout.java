package stormy;

import java.util.List;
import java.util.Map;
import org.apache.storm.spout.ISpout;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.utils.Utils;

/** Stands for a task of a stormy spout. Storm tells only spouts of activation, so it tells the bolts. */
public final class Spout implements ISpout {
    private static final long serialVersionUID = 1;

    private transient SpoutOutputCollector collector;
    private transient boolean announces;

    @Override
    public void open(Map<String, Object> settings, TopologyContext context, SpoutOutputCollector output) {
        collector = output;
        int first = Integer.MAX_VALUE;
        for (String spout : context.getRawTopology().get_spouts().keySet()) {
            first = Math.min(first, context.getComponentTasks(spout).get(0));
        }
        // Two would contradict each other while only one had the news.
        announces = first == context.getThisTaskId();
    }

    /** Says so again and again, for a worker that was not connected the last time. */
    @Override
    public void nextTuple() {
        activate();
        Utils.sleep(200);
    }

    @Override
    public void activate() {
        announce(true);
    }

    @Override
    public void deactivate() {
        announce(false);
    }

    private void announce(boolean isActive) {
        if (announces) {
            collector.emit(Bridge.ACTIVATION, List.of(isActive));
        }
    }

    @Override
    public void ack(Object id) {}

    @Override
    public void fail(Object id) {}

    @Override
    public void close() {}
}
