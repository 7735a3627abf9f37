// Package allatonce tests every feature at the same time, through the public API and Redis's protocol alone.
//
// A test of one feature cannot find a fault that lies where two features meet, or on a
// path where Badger itself fails. So TestAllAtOnce runs every feature at the same time in
// a real process, the victim, and then strikes it: with a kill, a power cut, or a shortage
// of space, inodes or descriptors. One victim, its strike and the checks after it are a round.
//
// Each feature takes numbered steps. A step is one commit, which also records its number
// in the table progress, and the feature's model gives its rows as a function of that number.
// Any state of the database, in a snapshot, a backup or a recovered folder, therefore says
// what it must hold. These are the invariants:
//
//   - Every such state matches the model, in every table and through every index, and is a
//     prefix of the order of commits.
//   - A step that was acknowledged or seen survives every strike, except that a power cut may
//     lose the steps since the last Close that had no sync, by sync=off or by their own waiver.
//   - The archive restores to such a state, with every step that it has confirmed, and to a moment with just the steps before that.
//   - Opening and closing a folder changes no row.
//   - Outside a shortage nothing fails. In one, a call may fail, but gives no wrong answer,
//     reports no damage and does not end the process. After it, writes work again.
//
// Start reading at feature_test.go, which is also where a feature is added. The tests are
// built on Linux only, and docs/verification.md has their commands.
package allatonce
