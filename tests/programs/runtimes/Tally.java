/* Two threads count in two fields of one object, until the time in the argument has passed. */
public class Tally {
    static class Counts {
        volatile int sent, received;
    }

    static final Counts counts = new Counts();

    static void send() {
        counts.sent++; // sends
    }

    static void receive() {
        counts.received++; // receives
    }

    public static void main(String[] arguments) throws Exception {
        Thread sender = new Thread(() -> { while (true) send(); });
        Thread receiver = new Thread(() -> { while (true) receive(); });
        for (Thread thread : new Thread[] {sender, receiver}) {
            thread.setDaemon(true);
            thread.start();
        }
        Thread.sleep(Long.parseLong(arguments[0]));
        System.out.println("done");
    }
}
