// Package systest tests the whole system through the public API: crashes, faults of the
// store, concurrent histories, the stored format, the manual's examples and the rules for
// imports. It has no code but its tests. Where a test must reach below the API, it uses
// internal/testhook.
//
// The package allatonce beneath it runs every feature at the same time in one process.
// docs/verification.md describes both, and gives their commands.
package systest
