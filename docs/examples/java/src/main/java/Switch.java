import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.protobuf.Timestamp;
import io.grpc.ChannelCredentials;
import io.grpc.ClientInterceptor;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.Metadata;
import io.grpc.Status.Code;
import io.grpc.StatusRuntimeException;
import io.grpc.TlsChannelCredentials;
import io.grpc.stub.MetadataUtils;
import java.io.File;
import java.io.IOException;
import java.time.Instant;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import ringfence.v1.Decision;
import ringfence.v1.Payment;
import ringfence.v1.RingfenceGrpc;
import ringfence.v1.RingfenceGrpc.RingfenceBlockingStub;
import ringfence.v1.ScoreRequest;
import ringfence.v1.StatusRequest;

/** A payment switch's side of Ringfence: deadlines, and retries that cannot count a payment twice. */
public final class Switch {
  private static final long DEADLINE_MS = 100; // as it nears, Ringfence answers "degraded" rather than late
  private static final int ATTEMPTS = 7;
  private static final Set<Code> RETRIED = Set.of(Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.RESOURCE_EXHAUSTED);

  /** Sends the same request each time. If an attempt was stored after all, the next gets its decision. */
  static Decision score(RingfenceBlockingStub client, Payment payment) throws InterruptedException {
    var request = ScoreRequest.newBuilder().setPayment(payment).build();
    var traced = client.withInterceptors(header("x-request-id", UUID.randomUUID().toString())).withWaitForReady();
    for (int attempt = 1, pauseMs = 25; ; attempt++, pauseMs *= 2) {
      try {
        // A deadline runs from the moment it is set, so set it for each call, never on a stub that is kept.
        return traced.withDeadlineAfter(DEADLINE_MS, MILLISECONDS).score(request);
      } catch (StatusRuntimeException error) {
        if (!RETRIED.contains(error.getStatus().getCode()) || attempt == ATTEMPTS) {
          throw error;
        }
        System.err.println("retrying after " + error.getStatus().getCode());
        Thread.sleep(pauseMs + ThreadLocalRandom.current().nextInt(pauseMs));
      }
    }
  }

  static ClientInterceptor header(String name, String value) {
    var headers = new Metadata();
    headers.put(Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER), value);
    return MetadataUtils.newAttachHeadersInterceptor(headers);
  }

  static ChannelCredentials transport() throws IOException {
    if (System.getenv("RINGFENCE_CA") == null) {
      return InsecureChannelCredentials.create(); // for loopback only
    }
    var tls = TlsChannelCredentials.newBuilder().trustManager(new File(System.getenv("RINGFENCE_CA")));
    if (System.getenv("RINGFENCE_CERT") != null) {
      tls.keyManager(new File(System.getenv("RINGFENCE_CERT")), new File(System.getenv("RINGFENCE_CERT_KEY")));
    }
    return tls.build();
  }

  public static void main(String[] arguments) throws IOException, InterruptedException {
    // One channel for the switch's lifetime, opened before the first payment needs it.
    var channel = Grpc.newChannelBuilder(System.getenv("RINGFENCE_ADDRESS"), transport()).build();
    var client = RingfenceGrpc.newBlockingStub(channel)
        .withInterceptors(header("authorization", "Bearer " + System.getenv("RINGFENCE_KEY")));
    client.withDeadlineAfter(10, SECONDS).getStatus(StatusRequest.getDefaultInstance());

    // The id is the switch's own, chosen once for the payment, and never for each attempt.
    var now = Instant.now();
    var payment = Payment.newBuilder()
        .setId("java-" + UUID.randomUUID()).setSource("example")
        .setTime(Timestamp.newBuilder().setSeconds(now.getEpochSecond()).setNanos(now.getNano()))
        .setPayer("example-payer").setPayee("example-payee").setAmount("250.00").setCurrency("EUR")
        .build();
    // With no answer at all, a real switch applies its own stand-in rule, and sends the payment again later.
    var first = score(client, payment);
    System.out.printf(
        "%s: %s, score %.1f, degraded %b%n", first.getId(), first.getAction(), first.getScore(), first.getDegraded());

    System.out.println("sent again, the same decision: " + score(client, payment).equals(first));

    try {
      score(client, payment.toBuilder().setAmount("251.00").build());
    } catch (StatusRuntimeException error) {
      System.out.println("another amount under that id: " + error.getStatus().getCode());
    }
    channel.shutdown().awaitTermination(5, SECONDS);
  }
}
