package dsn

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultMaxLag = 10 * time.Second
	// leastBudget has room for a few of the log's largest entries.
	leastBudget = 4 << 20

	shortestSecret, longestSecret = 32, 4096
)

// Cluster holds the options that make a database a node of a cluster. If Scheme is empty, it is none.
type Cluster struct {
	// Scheme, Endpoints and Name are the parts of "etcd://host1:2379,host2:2379/NAME".
	Scheme    string
	Endpoints []string
	Name      string
	// Listen is where the node serves the others, and Advertise where they reach it, if that differs.
	Listen, Advertise string
	// Secret is a function, so that nothing that prints a Config can show it.
	Secret func() []byte
	// MaxLag is how long the node may be cut off before it refuses reads=local.
	MaxLag time.Duration

	// Lease and Budget are zero for the coordinator's defaults.
	Lease   time.Duration
	Budget  int64
	Compact bool

	CAFile, CertFile, KeyFile string
	User, PasswordFile        string

	// LocalReads is reads=local. It belongs to one opener, and the rest to the node.
	LocalReads bool
	// given lists the options that have no use without a cluster.
	given []string
}

var clusterOptions = []string{
	"cluster", "listen", "advertise", "secret_file", "reads", "max_lag", "lease",
	"etcd_budget", "etcd_compact", "etcd_ca_file", "etcd_cert_file", "etcd_key_file", "etcd_user", "etcd_password_file",
}

func (c *Cluster) set(name, text string) (err error) {
	if name != "reads" { // which a process that attaches to a node may give too
		c.given = append(c.given, name)
	}
	switch name {
	case "cluster":
		err = c.setURL(text)
	case "listen":
		c.Listen, err = text, checkAddress(text)
	case "advertise":
		if c.Advertise, err = text, checkAddress(text); err == nil && (namesNoHost(text) || strings.HasSuffix(text, ":0")) {
			err = errors.New("it takes the host and the port at which other nodes reach this one")
		}
	case "secret_file":
		err = c.readSecret(text)
	case "reads":
		c.LocalReads, err = text == "local", oneOf(text, "latest", "local")
	case "max_lag":
		c.MaxLag, err = parseSeconds(text)
	case "lease":
		c.Lease, err = parseSeconds(text)
	case "etcd_budget":
		var ok bool
		if c.Budget, ok = sizeOf(text); !ok || c.Budget < leastBudget {
			err = fmt.Errorf("%q is not a size of 4MiB or more, such as 256MiB", text)
		}
	case "etcd_compact":
		c.Compact, err = text == "on", oneOf(text, "on", "off")
	case "etcd_user":
		c.User = text
	case "etcd_ca_file":
		c.CAFile, err = existingFile(text)
	case "etcd_cert_file":
		c.CertFile, err = existingFile(text)
	case "etcd_key_file":
		c.KeyFile, err = existingFile(text)
	case "etcd_password_file":
		c.PasswordFile, err = existingFile(text)
	}
	return err
}

// setURL does not repeat the text in its errors, since that may have credentials in it.
func (c *Cluster) setURL(text string) error {
	if strings.Contains(text, "@") {
		return errors.New("its URL must hold no credentials: use etcd_user and etcd_password_file")
	}
	scheme, rest, _ := strings.Cut(text, "://")
	hosts, name, _ := strings.Cut(rest, "/")
	c.Scheme, c.Endpoints, c.Name = scheme, strings.Split(hosts, ","), name
	if scheme == "" || name == "" || slices.ContainsFunc(c.Endpoints, func(host string) bool { return checkAddress(host) != nil || namesNoHost(host) }) {
		return errors.New("it takes etcd's addresses and a name, such as etcd://host1:2379,host2:2379/shop")
	}
	const longestName = 100
	if len(name) > longestName || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return fmt.Errorf("a cluster's name has up to %d letters, digits, dots, hyphens and underscores", longestName)
	}
	return nil
}

func checkAddress(text string) error {
	colon := strings.LastIndexByte(text, ':')
	if _, err := strconv.ParseUint(text[colon+1:], 10, 16); err != nil || colon < 0 || strings.ContainsAny(text, "/@ ") {
		return errors.New("it takes HOST:PORT, such as 10.0.0.1:7400")
	}
	return nil
}

// namesNoHost reports whether an address stands for all of a machine's interfaces.
func namesNoHost(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return strings.HasPrefix(address, ":") || err == nil && parsed.Addr().IsUnspecified()
}

func parseSeconds(text string) (time.Duration, error) {
	length, err := time.ParseDuration(text)
	if err != nil || length < time.Second {
		return 0, fmt.Errorf("%q is not a time of a second or more, such as 5s", text)
	}
	return length, nil
}

// existingFile returns an absolute path, since the process may change its working folder before it takes over.
func existingFile(path string) (string, error) {
	if _, err := os.Stat(path); err != nil {
		return "", withoutPath(err)
	}
	return filepath.Abs(path)
}

func (c *Cluster) readSecret(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return withoutPath(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 2*longestSecret))
	if err != nil {
		return withoutPath(err)
	}
	if text = bytes.TrimSpace(text); len(text) < shortestSecret || len(text) > longestSecret {
		return fmt.Errorf("%s must hold a secret of %d to %d bytes, such as `openssl rand -hex 32` makes", path, shortestSecret, longestSecret)
	}
	c.Secret = func() []byte { return text }
	return nil
}

// settleCluster checks the cluster's options against the others, and gives them their defaults.
func (c *Config) settleCluster() error {
	var fault string
	switch n := &c.Cluster; {
	case n.Scheme == "" && len(n.given) > 0:
		return fmt.Errorf("DSN option %s has no use without the option cluster", n.given[0])
	case n.Scheme == "":
		return nil
	case c.Store.Dir == "":
		fault = "a node needs a folder, and cannot be in memory"
	case c.Archive.URL == "":
		fault = "it needs archive=URL, which new nodes start from, and which all nodes must reach"
	case c.Archive.Restore:
		fault = "it cannot go with archive_restore, since a node that joins restores by itself"
	case n.Secret == nil:
		fault = "it needs secret_file=FILE, with the same secret on every node, such as `openssl rand -hex 32` makes"
	case n.Listen == "":
		fault = "it needs listen=HOST:PORT, where this node serves the others"
	case n.Advertise == "" && namesNoHost(n.Listen):
		fault = "listen names no host, so it needs advertise=HOST:PORT, where other nodes reach this one"
	case (n.CertFile == "") != (n.KeyFile == ""):
		fault = "etcd_cert_file and etcd_key_file go together"
	case (n.User == "") != (n.PasswordFile == ""):
		fault = "etcd_user and etcd_password_file go together"
	default:
		n.MaxLag, c.Live.Service = cmp.Or(n.MaxLag, defaultMaxLag), true
		return nil
	}
	return errors.New("DSN option cluster: " + fault)
}

// CheckSameNode refuses a second opener in a process that asks for another node than the first has started.
func (c *Cluster) CheckSameNode(running *Cluster) error {
	if c.Scheme == "" || c.Scheme == running.Scheme && c.Name == running.Name && slices.Equal(c.Endpoints, running.Endpoints) &&
		c.Listen == running.Listen && c.Advertise == running.Advertise && bytes.Equal(c.Secret(), running.Secret()) {
		return nil
	}
	return errors.New("it is open in this process already, with other options for cluster, listen, advertise or secret_file")
}
