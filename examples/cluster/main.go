// Cluster starts etcd and three nodes of a leaderboard service on this machine, kills the primary, and shows the service going on.
//
// It needs etcd on the PATH, as Debian's etcd-server installs it. All of it listens on loopback, and lives in a temporary folder.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// dsnVariable makes this program a node.
const dsnVariable = "LEADERBOARD_DSN"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if dsn := os.Getenv(dsnVariable); dsn != "" {
		err = runNode(ctx, dsn)
	} else {
		err = demonstrate(ctx, os.Stdout)
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// runNode prints the address of its service, and serves until its parent goes.
func runNode(ctx context.Context, dsn string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return serve(ctx, dsn, listener)
}

type node struct {
	name, address string
	process       *exec.Cmd
}

func demonstrate(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "leaderboard")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	etcd, endpoint, err := startEtcd(filepath.Join(dir, "etcd"))
	if err != nil {
		return err
	}
	defer kill(etcd)
	secret, archive := filepath.Join(dir, "secret"), filepath.Join(dir, "archive")
	if err := errors.Join(os.WriteFile(secret, []byte(rand.Text()+rand.Text()), 0o600), os.Mkdir(archive, 0o700)); err != nil {
		return err
	}
	options := url.Values{
		"cluster": {"etcd://" + endpoint + "/leaderboard"}, "listen": {"127.0.0.1:0"}, "secret_file": {secret}, "archive": {"file://" + filepath.ToSlash(archive)},
	}
	var nodes []*node
	defer func() {
		for _, n := range nodes {
			kill(n.process)
		}
	}()
	for _, name := range []string{"a", "b", "c"} {
		n, err := startNode(name, filepath.Join(dir, name)+"?"+options.Encode())
		if err != nil {
			return err
		}
		nodes = append(nodes, n)
		if _, err := n.call(ctx, http.MethodGet, "/board"); err != nil { // which waits until it serves
			return err
		}
	}

	primary, err := play(ctx, out, nodes, "1?player=ada&points=70", "2?player=bo&points=95", "3?player=cy&points=20")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\nKilling node %s.\n\n", primary.name)
	kill(primary.process)
	survivors := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n == primary })
	_, err = play(ctx, out, survivors, "4?player=ada&points=40", "5?player=di&points=60")
	return err
}

// play sends a game to each node, and shows the board as the first has it. It returns the primary.
func play(ctx context.Context, out io.Writer, nodes []*node, games ...string) (primary *node, _ error) {
	for i, n := range nodes {
		began := time.Now()
		if _, err := n.call(ctx, http.MethodPut, "/games/"+games[i]); err != nil {
			return nil, err
		}
		took := time.Since(began).Round(time.Millisecond)
		role, err := n.call(ctx, http.MethodGet, "/role")
		if err != nil {
			return nil, err
		} else if role == "primary" {
			primary = n
		}
		fmt.Fprintf(out, "Node %s (%s) has recorded a game in %v.\n", n.name, role, took)
	}
	if primary == nil {
		return nil, errors.New("no node is the primary")
	}
	board, err := nodes[0].call(ctx, http.MethodGet, "/board")
	fmt.Fprintf(out, "The board on node %s:\n%s", nodes[0].name, board)
	return primary, err
}

func (n *node) call(ctx context.Context, method, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+n.address+path, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", fmt.Errorf("node %s: %w", n.name, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("node %s: %s", n.name, body)
	}
	return string(body), err
}

func startNode(name, dsn string) (*node, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	process := exec.Command(self)
	process.Env, process.Stderr = append(os.Environ(), dsnVariable+"="+dsn), os.Stderr
	_, inErr := process.StdinPipe()
	output, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	} else if err := process.Start(); err != nil {
		return nil, err
	}
	address, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		kill(process)
		return nil, fmt.Errorf("node %s has not started: %w", name, err)
	}
	return &node{name, strings.TrimSpace(address), process}, nil
}

// startEtcd starts one member, where a service would have three. It does not wait, since the nodes do.
func startEtcd(dir string) (_ *exec.Cmd, endpoint string, _ error) {
	var addresses [2]string
	var listeners [2]net.Listener
	for i := range addresses {
		var err error
		if listeners[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, "", err
		}
		addresses[i] = listeners[i].Addr().String()
	}
	if err := errors.Join(listeners[0].Close(), listeners[1].Close()); err != nil {
		return nil, "", err
	}
	clients, peers := "http://"+addresses[0], "http://"+addresses[1]
	etcd := exec.Command("etcd", "--data-dir", dir, "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	return etcd, addresses[0], etcd.Start()
}

// kill gives no warning, and may be called twice.
func kill(process *exec.Cmd) { _, _ = process.Process.Kill(), process.Wait() }
