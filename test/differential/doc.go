// Package differential tries the planner on random clusters, against the plan checker and against the real kube-scheduler.
package differential
