package stormy;

import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.shade.net.minidev.json.JSONValue;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps one child process running for all of a worker's tasks, and passes frames between it and Storm.
 * It does not look inside them. The names and tags are those in storm_topology.rs and pipe.rs.
 */
final class Bridge {
    static final String LEADER = "stormy-leader";
    static final String FRAMES = "stormy-frames";
    static final String ACTIVATION = "stormy-activation";

    private static final int FRAME = 0;
    private static final int ERROR = -1;
    private static final int GREETING = -2;
    private static final int ACTIVE = -3;
    private static final int INACTIVE = -4;
    private static final Logger LOG = LoggerFactory.getLogger("stormy");

    private static DataOutputStream child;
    private static boolean active = true;
    private static volatile Process process;
    private static volatile boolean closed;

    private Bridge() {}

    /** Starts the child if this task is the one at which frames reach its worker. */
    static void open(Map<String, Object> settings, TopologyContext context, OutputCollector collector) {
        int leader = context.getComponentTasks(LEADER).get(0);
        int address = Integer.MAX_VALUE;
        List<List<Object>> tasks = new ArrayList<>();
        for (int task : context.getThisWorkerTasks()) {
            String component = context.getComponentId(task);
            if (component.startsWith("__")) {
                continue;
            }
            if (context.getRawTopology().get_bolts().containsKey(component) && address != leader) {
                address = task == leader ? leader : Math.min(address, task);
            }
            if (task != leader) {
                tasks.add(List.of(component, context.getComponentTasks(component).indexOf(task)));
            }
        }
        if (address != context.getThisTaskId()) {
            return;
        }
        List<String> nimbus = new ArrayList<>();
        for (Object seed : (List<?>) settings.get(Config.NIMBUS_SEEDS)) {
            nimbus.add(seed + ":" + settings.get(Config.NIMBUS_THRIFT_PORT));
        }
        String greeting = JSONValue.toJSONString(Map.of(
            "address", address, "leader", leader, "tasks", tasks,
            "topology", context.getStormId(), "nimbus", nimbus));
        ProcessBuilder launch = new ProcessBuilder("/bin/sh", new File(context.getCodeDir(), "launch").getPath());
        inBackground("stormy-bridge", () -> keepRunning(launch, greeting, collector));
    }

    private static void keepRunning(ProcessBuilder launch, String greeting, OutputCollector collector) {
        try {
            while (!closed) {
                run(launch, greeting, collector);
                Thread.sleep(1000);
            }
        } catch (IOException | InterruptedException error) {
            // Storm starts the worker again.
            throw new IllegalStateException(error);
        }
    }

    private static void run(ProcessBuilder launch, String greeting, OutputCollector collector)
            throws IOException, InterruptedException {
        Process started = launch.start();
        process = started;
        inBackground("stormy-log", () -> log(started));
        synchronized (Bridge.class) {
            child = new DataOutputStream(started.getOutputStream());
            write(GREETING, greeting.getBytes(StandardCharsets.UTF_8));
            setActive(active);
        }
        boolean reported = false;
        try (DataInputStream packets = new DataInputStream(new BufferedInputStream(started.getInputStream()))) {
            while (true) {
                int tag = packets.readInt();
                byte[] bytes = new byte[packets.readInt()];
                packets.readFully(bytes);
                if (tag == ERROR) {
                    reported = true;
                    collector.reportError(new Exception(new String(bytes, StandardCharsets.UTF_8)));
                } else {
                    collector.emitDirect(tag, FRAMES, List.of((Object) bytes));
                }
            }
        } catch (EOFException end) {
            int status = started.waitFor();
            if (status != 0 && !reported && !closed) {
                collector.reportError(new Exception("the program exited with status " + status + "; see the worker's log"));
            }
        }
    }

    private static void log(Process from) {
        try (BufferedReader lines = from.errorReader(StandardCharsets.UTF_8)) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                LOG.info("{}", line);
            }
        } catch (IOException error) {
            LOG.debug("the program's output has ended", error);
        }
    }

    static void deliver(byte[] frame) {
        write(FRAME, frame);
    }

    static synchronized void setActive(boolean isActive) {
        active = isActive;
        write(isActive ? ACTIVE : INACTIVE, new byte[0]);
    }

    /** Drops the packet if there is no child to take it. Its sender will try again. */
    private static synchronized void write(int tag, byte[] bytes) {
        if (child == null) {
            return;
        }
        try {
            child.writeInt(tag);
            child.writeInt(bytes.length);
            child.write(bytes);
            child.flush();
        } catch (IOException gone) {
            child = null;
        }
    }

    /** A child also exits when its pipe closes, so it does not outlive a JVM that was killed. */
    static void close() {
        closed = true;
        if (process != null) {
            process.destroyForcibly();
        }
    }

    private static void inBackground(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
    }
}
