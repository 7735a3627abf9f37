//go:build linux

package clusterfaults

import (
	"os"
	"syscall"
	"time"

	"github.com/settdb/sett/internal/etcdtest"
)

// A fault is something that goes wrong for a while.
type fault struct {
	name string
	// spares says that the fault is for a node other than the primary.
	spares bool
	// deposes says that the fault lasts until another node has written, so that the old primary comes back to a changed cluster.
	deposes bool
	// begin returns what ends the fault. A node that is down by then is started afterwards.
	begin func(n *node) (end func())
}

var faults = []fault{
	{name: "kill the primary", deposes: true, begin: kill},
	{name: "kill the primary and restart it at once", begin: func(n *node) func() { kill(n); n.start(); return func() {} }},
	{name: "wipe the primary's folder", deposes: true, begin: wipe},
	{name: "pause the primary past its lease", deposes: true, begin: pause},
	{name: "pause the primary for a moment", begin: pause},
	{name: "close the primary", deposes: true, begin: (*node).beginClosing},
	{name: "kill a replica", spares: true, begin: kill},
	{name: "wipe a replica's folder", spares: true, begin: wipe},
	{name: "pause a replica", spares: true, begin: pause},
	{name: "kill etcd's leader", begin: func(n *node) func() {
		leader := n.etcd.Leader()
		n.etcd.Kill(leader)
		return func() { n.etcd.Restart(leader) }
	}},

	{name: "cut the primary off from etcd", deposes: true, begin: on(toEtcd, cut)},
	{name: "cut the primary off from everything", deposes: true, begin: on(everything, cut)},
	{name: "cut etcd's answers to the primary", deposes: true, begin: on(toEtcd, cutReplies)},
	{name: "cut the primary off from two members", begin: on(toTwoMembers, cut)},
	{name: "cut a replica off from etcd", spares: true, begin: on(toEtcd, cut)},
	{name: "cut the replicas off from the primary", begin: on(fromNodes, cut)},
	{name: "cut the primary's answers to the replicas", begin: on(fromNodes, cutReplies)},
	{name: "cut etcd's leader off from its peers", begin: on(leadersPeers, cut)},
	{name: "cut any member off from its peers", begin: on(anyPeers, cut)},

	{name: "delay the primary's links to etcd", begin: on(toEtcd, delay)},
	{name: "delay a replica's links to etcd", spares: true, begin: on(toEtcd, delay)},
	{name: "delay the replicas' links to the primary", begin: on(fromNodes, delay)},
	{name: "delay the links of etcd's leader to its peers", begin: on(leadersPeers, delay)},
}

func kill(n *node) func() {
	n.end(syscall.SIGKILL)
	return func() {}
}

func wipe(n *node) func() {
	n.end(syscall.SIGKILL)
	mustDo(os.RemoveAll(n.folder))
	return func() {}
}

func pause(n *node) func() {
	n.signal(syscall.SIGSTOP)
	return func() { n.signal(syscall.SIGCONT) }
}

func on(pick func(*node) []*etcdtest.Link, harm func(*node, *etcdtest.Link)) func(*node) func() {
	return func(n *node) func() {
		links := pick(n)
		for _, link := range links {
			harm(n, link)
		}
		return func() {
			for _, link := range links {
				link.Heal()
			}
		}
	}
}

func cut(_ *node, link *etcdtest.Link)        { link.Cut() }
func cutReplies(_ *node, link *etcdtest.Link) { link.CutReplies() }
func delay(n *node, link *etcdtest.Link)      { link.Delay(n.upTo(400 * time.Millisecond)) }

func toEtcd(n *node) []*etcdtest.Link       { return n.toEtcd }
func toTwoMembers(n *node) []*etcdtest.Link { return n.toEtcd[n.random.IntN(2):][:2] }
func fromNodes(n *node) []*etcdtest.Link    { return []*etcdtest.Link{n.fromNodes} }
func everything(n *node) []*etcdtest.Link   { return append(fromNodes(n), n.toEtcd...) }
func leadersPeers(n *node) []*etcdtest.Link { return []*etcdtest.Link{n.etcd.Peers(n.etcd.Leader())} }
func anyPeers(n *node) []*etcdtest.Link     { return []*etcdtest.Link{n.etcd.Peers(n.random.IntN(size))} }
