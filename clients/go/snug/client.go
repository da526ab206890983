// Package snug is a client of snugd's gRPC API that takes Kubernetes' own Go types.
//
// Errors are gRPC statuses: status.Code tells Unavailable from InvalidArgument. A pod that fits
// nowhere is an answer, not an error. The messages are documented in package snugv1.
package snug

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"snug.scheduler/go/api/snugv1"
)

const (
	// DefaultAddress is where snugd listens unless told otherwise.
	DefaultAddress = "127.0.0.1:50051"
	// DefaultTimeout lets snugd settle a bind that the API server leaves unanswered.
	DefaultTimeout = 30 * time.Second
)

// gRPC's own backoff grows to two minutes, for which pods would wait after snugd is back.
var reconnection = grpc.ConnectParams{
	Backoff: backoff.Config{
		BaseDelay:  50 * time.Millisecond,
		Multiplier: 1.6,
		Jitter:     0.2,
		MaxDelay:   time.Second,
	},
	MinConnectTimeout: 5 * time.Second,
}

// Options are the settings of a Client. The zero value is plain text with DefaultTimeout.
type Options struct {
	// Timeout bounds each call whose context has no deadline.
	Timeout time.Duration
	// TLS secures the connection; see TLSFiles. Nil means plain text.
	TLS *tls.Config
	// Token is a Kubernetes bearer token, which lets the client read. Beyond loopback it needs TLS.
	Token string
	// TokenFile holds such a token. It is read again for each call, so the token may rotate.
	TokenFile string
}

// Client calls one snugd. Any number of goroutines may use it at once.
type Client struct {
	conn     *grpc.ClientConn
	extender snugv1.ExtenderClient
	planner  snugv1.PlannerClient
}

// New returns a client of the snugd at HOST:PORT or unix:PATH. The first call connects. While
// snugd cannot be reached, calls fail at once with Unavailable, and the client keeps reconnecting.
func New(address string, options Options) (*Client, error) {
	if err := checkAddress(address); err != nil {
		return nil, err
	}
	if options.Timeout < 0 {
		return nil, fmt.Errorf("the timeout of %s is negative", options.Timeout)
	}
	if options.Timeout == 0 {
		options.Timeout = DefaultTimeout
	}
	transport := insecure.NewCredentials()
	if options.TLS != nil {
		transport = credentials.NewTLS(options.TLS)
	}
	token, err := tokenOption(address, options)
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient(address,
		token,
		grpc.WithTransportCredentials(transport),
		grpc.WithConnectParams(reconnection),
		grpc.WithUnaryInterceptor(withDeadline(options.Timeout)),
		// A reply that names every node of a large cluster passes gRPC's limit of 4 MiB.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithDisableServiceConfig(),
		grpc.WithNoProxy(),
	)
	if err != nil {
		return nil, fmt.Errorf("snugd's address %q: %w", address, err)
	}
	return &Client{conn, snugv1.NewExtenderClient(conn), snugv1.NewPlannerClient(conn)}, nil
}

// Close ends the connection, and with it the calls under way.
func (c *Client) Close() error {
	return c.conn.Close()
}

// gRPC takes nearly any text for a host on port 443, and would fail only at the first call.
func checkAddress(address string) error {
	if path, isSocket := strings.CutPrefix(address, "unix:"); isSocket && path != "" {
		return nil
	}
	if _, port, err := net.SplitHostPort(address); err != nil || port == "" || strings.Contains(address, "/") {
		return fmt.Errorf("snugd's address %q is neither HOST:PORT nor unix:PATH", address)
	}
	return nil
}

func withDeadline(timeout time.Duration) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, response any, conn *grpc.ClientConn,
		invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if _, has := ctx.Deadline(); !has {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		return invoke(ctx, method, request, response, conn, options...)
	}
}
