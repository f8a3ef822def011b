// Package decide says what to do next on one member. It does no I/O, reads no clock and changes nothing: Next turns a
// snapshot, the steps, the state and the time into actions, which are plain values.
//
// A run performs the actions on the clusters, and a plan on a copy in memory. Both then tell the State what happened.
package decide
