package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strconv"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/settdb/sett/internal/cluster/coord"
)

// configure checks the options, reads the files that they name, and returns a configuration with all the endpoints.
func configure(options coord.Options) (clientv3.Config, error) {
	config := clientv3.Config{
		Logger: zap.NewNop(), // or the client writes each failed request to stderr
		// Left to itself, the client repeats even a write that the server timed out. Append must know of every copy.
		MaxUnaryRetries: 1,
		DialOptions: []grpc.DialOption{
			grpc.WithChainUnaryInterceptor(failFast),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)), // as the client sets for its own calls
		},
		Username: options.User,
	}
	switch {
	case len(options.Endpoints) == 0:
		return config, errors.New("a cluster needs the address of at least one etcd member")
	case (options.CertFile == "") != (options.KeyFile == ""):
		return config, errors.New("a certificate for etcd and its key must be given together")
	case (options.User == "") != (options.PasswordFile == ""):
		return config, errors.New("a user of etcd and a password file must be given together")
	}
	scheme := "http://"
	if options.CAFile != "" || options.CertFile != "" {
		var err error
		files := transport.TLSInfo{TrustedCAFile: options.CAFile, CertFile: options.CertFile, KeyFile: options.KeyFile}
		if config.TLS, err = files.ClientConfig(); err != nil {
			return config, fmt.Errorf("reading the TLS files for etcd: %w", err)
		}
		scheme = "https://"
	}
	for _, endpoint := range options.Endpoints {
		host, port, _ := net.SplitHostPort(endpoint)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return config, fmt.Errorf("an etcd member's address must be HOST:PORT, and %q is not", endpoint)
		}
		config.Endpoints = append(config.Endpoints, scheme+endpoint)
	}
	if options.PasswordFile != "" {
		password, err := os.ReadFile(options.PasswordFile)
		if err != nil {
			return config, fmt.Errorf("reading the password for etcd: %w", err)
		}
		if config.Password = strings.TrimRight(string(password), "\r\n"); config.Password == "" {
			return config, fmt.Errorf("the password file for etcd, %q, is empty", options.PasswordFile)
		}
	}
	return config, nil
}

// failFast makes a request fail at once, with the reason, if its member cannot be reached. The client would wait for it.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return invoke(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(false))...)
}
