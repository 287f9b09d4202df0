// Package task holds what every long-running part is made of: one way to start,
// stop and say goodbye ([Group]), one timer for its next deadline ([Timer]), a
// wake-up from other goroutines ([Signal]), and events that never block it ([Feed]).
package task
