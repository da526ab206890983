package snug_test

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"snug.scheduler/go/api/snugv1"
	"snug.scheduler/go/snug"
)

// headerEcho stands in for snugd, which never tells what token it got.
type headerEcho struct {
	snugv1.UnimplementedPlannerServer
}

func (headerEcho) ListNodes(ctx context.Context, _ *snugv1.ListNodesRequest) (*snugv1.ListNodesResponse, error) {
	return &snugv1.ListNodesResponse{Warnings: metadata.ValueFromIncomingContext(ctx, "authorization")}, nil
}

func TestEachCallCarriesTheCurrentToken(t *testing.T) {
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	snugv1.RegisterPlannerServer(server, headerEcho{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	address := listener.Addr().String()
	sent := func(client *snug.Client) []string { return must(client.ListNodes(t.Context())).Warnings }

	expect(t, "without one", sent(connect(t, address, snug.Options{})), nil)
	expect(t, "a fixed one", sent(connect(t, address, snug.Options{Token: "fixed"})), []string{"Bearer fixed"})

	file := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(file, []byte("first\n"), 0o600))
	client := connect(t, address, snug.Options{TokenFile: file})
	expect(t, "from a file", sent(client), []string{"Bearer first"})
	check(t, os.WriteFile(file, []byte("second"), 0o600))
	expect(t, "after its rotation", sent(client), []string{"Bearer second"})
	check(t, os.Remove(file))
	_, err := client.ListNodes(t.Context())
	expectFailure(t, err, codes.Unauthenticated, "no such file")
}

// New connects to nothing, so these addresses are never dialled.
func TestATokenLeavesTheMachineOnlyUnderTLS(t *testing.T) {
	for _, address := range []string{"127.9.9.9:1", "[::1]:1", "localhost:1", "unix:grpc"} {
		connect(t, address, snug.Options{Token: "t"})
	}
	for _, address := range []string{"192.0.2.1:1", "0.0.0.0:1", "127.0.0.1.invalid:1", "localhost.invalid:1"} {
		_, err := snug.New(address, snug.Options{Token: "t"})
		expectFailure(t, err, codes.Unknown, "only under TLS")
		connect(t, address, snug.Options{Token: "t", TLS: &tls.Config{}})
	}
}

func TestABadTokenIsRefusedAtOnce(t *testing.T) {
	for text, options := range map[string]snug.Options{
		"not both":     {Token: "t", TokenFile: "token"},
		"no such file": {TokenFile: filepath.Join(t.TempDir(), "absent")},
		"is empty":     {TokenFile: os.DevNull},
		"one word":     {Token: "Bearer t"},
	} {
		_, err := snug.New(snug.DefaultAddress, options)
		expectFailure(t, err, codes.Unknown, text)
	}
}
