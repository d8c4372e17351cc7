// A payment switch's side of Ringfence: deadlines, and retries that cannot count a payment twice.
package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	mathrand "math/rand/v2"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "switch/ringfence/v1"
)

const (
	deadline = 100 * time.Millisecond // as it nears, Ringfence answers "degraded" rather than late
	attempts = 7
)

// score sends the same request each time. If an attempt was stored after all, the next gets its decision.
func score(ctx context.Context, client pb.RingfenceClient, payment *pb.Payment) (*pb.Decision, error) {
	request, pause := &pb.ScoreRequest{Payment: payment}, 25*time.Millisecond
	ctx = metadata.AppendToOutgoingContext(ctx, "x-request-id", rand.Text())
	for attempt := 1; ; attempt++ {
		call, cancel := context.WithTimeout(ctx, deadline)
		decision, err := client.Score(call, request, grpc.WaitForReady(true))
		cancel()
		code := status.Code(err)
		retry := code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.ResourceExhausted
		if !retry || attempt == attempts {
			return decision, err
		}
		log.Printf("retrying after %s", code)
		time.Sleep(pause + mathrand.N(pause))
		pause *= 2
	}
}

func transport() credentials.TransportCredentials {
	if os.Getenv("RINGFENCE_CA") == "" {
		return insecure.NewCredentials() // for loopback only
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(os.Getenv("RINGFENCE_CA"))))
	if own := os.Getenv("RINGFENCE_CERT"); own != "" {
		config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(own, os.Getenv("RINGFENCE_CERT_KEY")))}
	}
	return credentials.NewTLS(config)
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	// One connection for the switch's lifetime, opened before the first payment needs it.
	connection := must(grpc.NewClient(os.Getenv("RINGFENCE_ADDRESS"), grpc.WithTransportCredentials(transport())))
	defer connection.Close()
	client := pb.NewRingfenceClient(connection)
	ctx := metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+os.Getenv("RINGFENCE_KEY"))
	opening, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	must(client.GetStatus(opening, &pb.StatusRequest{}))

	// The id is the switch's own, chosen once for the payment, and never for each attempt.
	payment := &pb.Payment{
		Id: "go-" + rand.Text(), Source: "example", Time: timestamppb.Now(),
		Payer: "example-payer", Payee: "example-payee", Amount: "250.00", Currency: "EUR",
	}
	// With no answer at all, a real switch applies its own stand-in rule, and sends the payment again later.
	first := must(score(ctx, client, payment))
	fmt.Printf("%s: %s, score %.1f, degraded %t\n", first.Id, first.Action, first.Score, first.Degraded)

	again := must(score(ctx, client, payment))
	fmt.Println("sent again, the same decision:", again.Score == first.Score && again.Action == first.Action)

	payment.Amount = "251.00"
	_, err := score(ctx, client, payment)
	fmt.Println("another amount under that id:", status.Code(err))
}
