package snug

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"google.golang.org/grpc"
)

// bearerToken is gRPC's PerRPCCredentials for a token, or for a file that holds one.
type bearerToken struct {
	token, file string
}

func tokenOption(address string, options Options) (grpc.DialOption, error) {
	bearer := bearerToken{options.Token, options.TokenFile}
	switch {
	case bearer == bearerToken{}:
		return grpc.EmptyDialOption{}, nil
	case bearer.token != "" && bearer.file != "":
		return nil, errors.New("give a token or a token file, not both")
	case options.TLS == nil && !isLoopback(address):
		return nil, fmt.Errorf("%s is not loopback, so a token is sent there only under TLS", address)
	}
	// A mistake should show before the first call.
	if _, err := bearer.read(); err != nil {
		return nil, err
	}
	return grpc.WithPerRPCCredentials(bearer), nil
}

// Of names only localhost counts, since any other may come to mean another machine.
func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return strings.HasPrefix(address, "unix:") || host == "localhost" || net.ParseIP(host).IsLoopback()
}

func (b bearerToken) read() (string, error) {
	token, origin := b.token, "the token"
	if b.file != "" {
		content, err := os.ReadFile(b.file)
		if err != nil {
			return "", fmt.Errorf("reading the token: %w", err)
		}
		token, origin = string(content), "the token in "+b.file
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return "", fmt.Errorf("%s is empty", origin)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s is not one word of visible ASCII", origin)
	}
	return token, nil
}

func (b bearerToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, err := b.read()
	if err != nil {
		return nil, err
	}
	return map[string]string{"authorization": "Bearer " + token}, nil
}

// RequireTransportSecurity is false because tokenOption has settled that, and allows loopback.
func (bearerToken) RequireTransportSecurity() bool {
	return false
}
