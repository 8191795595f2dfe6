import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.connector.datagen.source.GeneratorFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** Runs a job in this process, and times it without the start of the JVM or of the cluster. */
final class Local {
    private static final int CORES = Runtime.getRuntime().availableProcessors();
    private static final AtomicLong FIRST_EVENT = new AtomicLong();
    private static final AtomicLong LAST_RESULT = new AtomicLong();
    private static final List<Object> RESULTS = Collections.synchronizedList(new ArrayList<>());

    /** Builds a job of that many events, and gives the stream of its results. */
    interface Job<T> {
        DataStream<T> build(StreamExecutionEnvironment environment, long events);
    }

    private Local() {}

    /** The event time of an id, as in `workloads`. */
    static long time(long id) {
        return 1_700_000_000_000L + id / 100;
    }

    /** Emits `event(id)` for each id below `count`. Its tasks take the ids in turn. */
    static <T> DataStream<T> source(
            StreamExecutionEnvironment environment,
            long count,
            GeneratorFunction<Long, T> event,
            TypeInformation<T> type,
            WatermarkStrategy<T> watermarks) {
        // Flink gives each task a range of the numbers. The first `count % CORES` have one more.
        long shorter = count / CORES;
        long inLonger = count % CORES * (shorter + 1);
        GeneratorFunction<Long, T> inTurn = new GeneratorFunction<>() {
            private static final long serialVersionUID = 1;
            private long expected = -1;
            private long id;

            @Override
            public T map(Long number) throws Exception {
                if (number != expected || id >= count) {
                    FIRST_EVENT.compareAndSet(0, System.nanoTime());
                    id = number < inLonger
                            ? number / (shorter + 1)
                            : count % CORES + (number - inLonger) / shorter;
                }
                expected = number + 1;
                id += CORES;
                return event.map(id - CORES);
            }
        };
        return environment.fromSource(new DataGeneratorSource<>(inTurn, count, type), watermarks, "events");
    }

    /** Warms the JVM up with a shorter run. Then prints millions of events a second, and gives the results. */
    static <T> List<T> run(long events, Class<T> result, Job<T> job) throws Exception {
        execute(events / 2, job);
        execute(events, job);
        System.out.println(events * 1e3 / (LAST_RESULT.get() - FIRST_EVENT.get()));
        return RESULTS.stream().map(result::cast).toList();
    }

    private static <T> void execute(long events, Job<T> job) throws Exception {
        Configuration configuration = new Configuration();
        configuration.set(PipelineOptions.OBJECT_REUSE, true);
        // This refuses any type that would fall back to Kryo.
        configuration.set(PipelineOptions.GENERIC_TYPES, false);
        configuration.set(RestOptions.BIND_ADDRESS, "127.0.0.1");
        configuration.set(JobManagerOptions.BIND_HOST, "127.0.0.1");
        configuration.set(TaskManagerOptions.BIND_HOST, "127.0.0.1");
        StreamExecutionEnvironment environment =
                StreamExecutionEnvironment.createLocalEnvironment(CORES, configuration);
        FIRST_EVENT.set(0);
        RESULTS.clear();
        job.build(environment, events)
                .filter(result -> {
                    LAST_RESULT.accumulateAndGet(System.nanoTime(), Math::max);
                    return RESULTS.add(result);
                })
                .sinkTo(new DiscardingSink<>());
        environment.execute();
    }
}
