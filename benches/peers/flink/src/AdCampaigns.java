import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** The ad campaign job, with the arguments INPUT EVENTS json|parsed. */
public final class AdCampaigns {
    private static final String NO_TIME = "9999999999999";
    private static final JsonFactory JSON = new JsonFactory();
    private static final Map<String, Long> CAMPAIGNS = new HashMap<>();
    private static final List<Sample> SAMPLES = new ArrayList<>();

    public record Event(String adId, String eventType, long eventTime) {}

    public record Count(long window, long campaign, long views) {}

    private record Sample(Event parsed, byte[] json, int timeAt) {}

    private AdCampaigns() {}

    public static void main(String[] arguments) throws Exception {
        load(Files.readAllLines(Path.of(arguments[0])));
        boolean isJson = arguments[2].equals("json");
        Local.run(
                        Long.parseLong(arguments[1]),
                        Count.class,
                        (environment, events) -> count(events(environment, events, isJson)))
                .stream()
                .sorted(Comparator.comparingLong(Count::window).thenComparingLong(Count::campaign))
                .forEach(it -> System.out.println(it.window() + "\t" + it.campaign() + "\t" + it.views()));
    }

    private static void load(List<String> lines) throws IOException {
        try (JsonParser parser = JSON.createParser(lines.get(0))) {
            parser.nextToken();
            for (String ad; (ad = parser.nextFieldName()) != null; ) {
                CAMPAIGNS.put(ad, parser.nextLongValue(-1));
            }
        }
        for (String line : lines.subList(1, lines.size())) {
            byte[] json = line.getBytes(StandardCharsets.UTF_8);
            SAMPLES.add(new Sample(parse(json), json, line.indexOf(NO_TIME)));
        }
    }

    private static DataStream<Event> events(StreamExecutionEnvironment environment, long count, boolean isJson) {
        if (isJson) {
            var bytes = PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO;
            return Local.source(environment, count, AdCampaigns::json, bytes, WatermarkStrategy.noWatermarks())
                    .map(AdCampaigns::parse);
        }
        return Local.source(
                environment, count, AdCampaigns::event, Types.POJO(Event.class), WatermarkStrategy.noWatermarks());
    }

    private static Sample sample(long id) {
        // Their number is a power of two.
        return SAMPLES.get((int) id & (SAMPLES.size() - 1));
    }

    private static Event event(long id) {
        Event sample = sample(id).parsed();
        return new Event(sample.adId(), sample.eventType(), Local.time(id));
    }

    private static byte[] json(long id) {
        Sample sample = sample(id);
        byte[] json = sample.json().clone();
        byte[] time = Long.toString(Local.time(id)).getBytes(StandardCharsets.ISO_8859_1);
        System.arraycopy(time, 0, json, sample.timeAt(), time.length);
        return json;
    }

    /** Jackson's streaming parser makes no strings of the fields that it skips. */
    private static Event parse(byte[] json) throws IOException {
        String adId = null;
        String eventType = null;
        long eventTime = 0;
        try (JsonParser parser = JSON.createParser(json)) {
            parser.nextToken();
            for (String field; (field = parser.nextFieldName()) != null; ) {
                switch (field) {
                    case "ad_id" -> adId = parser.nextTextValue();
                    case "event_type" -> eventType = parser.nextTextValue();
                    case "event_time" -> eventTime = parser.nextLongValue(0);
                    default -> parser.nextToken();
                }
            }
        }
        return new Event(adId, eventType, eventTime);
    }

    private static DataStream<Count> count(DataStream<Event> events) {
        return events.filter(event -> event.eventType().equals("view"))
                .map(event -> Tuple2.of(CAMPAIGNS.get(event.adId()), event.eventTime()))
                .returns(Types.<Tuple2<Long, Long>>TUPLE(Types.LONG, Types.LONG))
                .assignTimestampsAndWatermarks(WatermarkStrategy.<Tuple2<Long, Long>>forMonotonousTimestamps()
                        .withTimestampAssigner((view, earlier) -> view.f1))
                .keyBy(view -> view.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(Duration.ofSeconds(10)))
                .aggregate(new CountViews(), new Label());
    }

    private static final class CountViews implements AggregateFunction<Tuple2<Long, Long>, long[], Long> {
        private static final long serialVersionUID = 1;

        @Override
        public long[] createAccumulator() {
            return new long[1];
        }

        @Override
        public long[] add(Tuple2<Long, Long> view, long[] views) {
            views[0]++;
            return views;
        }

        @Override
        public Long getResult(long[] views) {
            return views[0];
        }

        @Override
        public long[] merge(long[] views, long[] more) {
            views[0] += more[0];
            return views;
        }
    }

    private static final class Label implements WindowFunction<Long, Count, Long, TimeWindow> {
        private static final long serialVersionUID = 1;

        @Override
        public void apply(Long campaign, TimeWindow window, Iterable<Long> views, Collector<Count> out) {
            out.collect(new Count(window.getStart(), campaign, views.iterator().next()));
        }
    }
}
