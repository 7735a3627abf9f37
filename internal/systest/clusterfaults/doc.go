// Package clusterfaults holds a cluster to its promises while things go wrong, through the public API alone.
//
// Three node processes and three members of etcd run on loopback, with a proxy on every link. Each node has clients that
// read, write and work off a queue, and print each operation before and after it. Meanwhile the test kills, pauses and
// wipes nodes, kills etcd's leader, and cuts and delays links. One cluster with its faults and the checks after them is a round.
//
// Every write raises a counter, and a trigger logs that with the operation's number. So at the end the database itself
// tells which operations have run, even those that had no answer. These must hold:
//
//   - Porcupine finds one order of all operations, true to real time, in which a model gives the same results.
//   - An acknowledged write is in the log, a refused one is not, and none is there twice.
//   - Each job that was put is either in the queue or was acknowledged, once.
//   - After each fault every node reads and writes again, and no call gives an error that the manual does not allow for.
//   - The three folders end with equal rows, and pass the integrity check.
//
// Start reading at round_test.go. The tests are built on Linux only, and docs/verification.md has their commands.
package clusterfaults
