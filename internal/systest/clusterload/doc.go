// Package clusterload measures a cluster on real etcd, through the public API alone.
//
// Its tests show that a node joins a large database while others write, and that etcd stays within its quota however
// much is written. Its benchmarks give the figures of docs/cluster.md, each as a ratio to a peer in the same run.
// All of them start etcd on loopback, and run only under SETT_SERVERS=1.
package clusterload
