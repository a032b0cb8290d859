import java.util.Scanner;
import java.util.concurrent.*;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/** The JDK's side of the `execute` rows: one burst for each line read, answered in ns per task. */
public class Dispatch {
    public static void main(String[] args) throws Exception {
        int producers = Integer.parseInt(args[0]), workers = Integer.parseInt(args[1]);
        long each = Long.parseLong(args[2]) / producers;
        var pool = new ThreadPoolExecutor(workers, workers, 1, TimeUnit.HOURS, new LinkedBlockingQueue<>());
        for (int warmUp = 0; warmUp < 10; warmUp++) burst(pool, producers, each);
        for (var input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) {
            System.out.println(burst(pool, producers, each));
        }
        pool.shutdown();
    }

    static double burst(Executor pool, int producers, long each) throws Exception {
        var done = new LongAdder();
        var start = new CyclicBarrier(producers + 1);
        Runnable produce = () -> {
            try {
                start.await();
            } catch (InterruptedException | BrokenBarrierException e) {
                throw new IllegalStateException(e);
            }
            for (long i = 0; i < each; i++) {
                long id = i;
                pool.execute(() -> done.add(id < each ? 1 : 0));
            }
        };
        var threads = new Thread[producers];
        for (int i = 0; i < producers; i++) (threads[i] = new Thread(produce)).start();
        while (start.getNumberWaiting() < producers) LockSupport.parkNanos(50_000);
        long began = System.nanoTime();
        start.await();
        for (Thread thread : threads) thread.join();
        while (done.sum() < each * producers) LockSupport.parkNanos(50_000);
        return (System.nanoTime() - began) / (double) (each * producers);
    }
}
