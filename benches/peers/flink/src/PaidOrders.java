import java.time.Duration;
import java.util.List;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.JoinFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.connector.datagen.source.GeneratorFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** The join of orders and payments, with the argument EVENTS. The rows are those of `workloads`. */
public final class PaidOrders {
    public record Tally(long pairs, long checksum) {}

    private PaidOrders() {}

    public static void main(String[] arguments) throws Exception {
        List<Tally> tallies = Local.run(Long.parseLong(arguments[0]), Tally.class, PaidOrders::join);
        System.out.printf(
                "%d\t%x%n",
                tallies.stream().mapToLong(Tally::pairs).sum(),
                tallies.stream().mapToLong(Tally::checksum).sum());
    }

    private static long scramble(long id) {
        long mixed = id * 0x9e3779b97f4a7c15L;
        return (mixed ^ mixed >>> 32) * 0x9e3779b97f4a7c15L;
    }

    private static Tuple3<Long, Long, Long> order(long id) {
        return Tuple3.of(id, Local.time(id), scramble(id) >>> 44);
    }

    private static Tuple3<Long, Long, Long> payment(long id) {
        return Tuple3.of(Math.max(0, id - (scramble(id) >>> 54)), Local.time(id), id & 0xffff);
    }

    private static DataStream<Tuple3<Long, Long, Long>> rows(
            StreamExecutionEnvironment environment,
            long count,
            GeneratorFunction<Long, Tuple3<Long, Long, Long>> row) {
        var watermarks = WatermarkStrategy.<Tuple3<Long, Long, Long>>forMonotonousTimestamps()
                .withTimestampAssigner((it, earlier) -> it.f1);
        return Local.source(environment, count, row, Types.TUPLE(Types.LONG, Types.LONG, Types.LONG), watermarks);
    }

    private static DataStream<Tally> join(StreamExecutionEnvironment environment, long events) {
        JoinFunction<Tuple3<Long, Long, Long>, Tuple3<Long, Long, Long>, Tuple2<Long, Long>> pair =
                (order, payment) -> Tuple2.of(order.f2, payment.f2);
        return rows(environment, events / 2, PaidOrders::order)
                .join(rows(environment, events / 2, PaidOrders::payment))
                .where(order -> order.f0, Types.LONG)
                .equalTo(payment -> payment.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(Duration.ofSeconds(1)))
                .apply(pair, Types.<Tuple2<Long, Long>>TUPLE(Types.LONG, Types.LONG))
                .transform("total", Types.POJO(Tally.class), new Total());
    }

    /** Emits one tally for each task, at the end of the input. */
    private static final class Total extends AbstractStreamOperator<Tally>
            implements OneInputStreamOperator<Tuple2<Long, Long>, Tally>, BoundedOneInput {
        private static final long serialVersionUID = 1;
        private long pairs;
        private long checksum;

        @Override
        public void processElement(StreamRecord<Tuple2<Long, Long>> pair) {
            pairs++;
            checksum += pair.getValue().f0 * pair.getValue().f1;
        }

        @Override
        public void endInput() {
            output.collect(new StreamRecord<>(new Tally(pairs, checksum)));
        }
    }
}
