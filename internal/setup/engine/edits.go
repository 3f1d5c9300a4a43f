package engine

import (
	"context"
	"fmt"
	"slices"
)

// Edits collects the calls that one resource still needs into a single change.
type Edits struct {
	action  Action
	details []string
	calls   []func(context.Context) error
}

// Create adds the call that makes the resource. The edits that follow become part of making it.
func (e *Edits) Create(detail string, call func(context.Context) error) {
	e.action = Create
	e.add(detail, call)
}

// Update adds a call that alters the resource.
func (e *Edits) Update(detail string, call func(context.Context) error) {
	if e.action != Create {
		e.action = Update
	}
	e.add(detail, call)
}

// Wait adds a call that only waits for the resource to be ready.
func (e *Edits) Wait(detail string, call func(context.Context) error) {
	if e.action == "" {
		e.action = Wait
	}
	e.add(detail, call)
}

// Delete adds the call that deletes the resource. The edits before it become part of deleting it.
func (e *Edits) Delete(call func(context.Context) error) {
	e.action, e.details = Delete, nil
	e.add("", call)
}

func (e *Edits) add(detail string, call func(context.Context) error) {
	if detail != "" {
		e.details = append(e.details, detail)
	}
	e.calls = append(e.calls, call)
}

// Any reports whether a call was added.
func (e *Edits) Any() bool { return len(e.calls) > 0 }

// Changes returns the change, or nothing if no call was added.
func (e *Edits) Changes(kind, name string) []Change {
	if !e.Any() {
		return nil
	}
	return []Change{{Action: e.action, Kind: kind, Name: name, Details: e.details, Do: InOrder(e.calls...)}}
}

// InOrder returns a call that makes the given ones until one fails.
func InOrder(calls ...func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, call := range calls {
			if err := call(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// Deletion returns the change that deletes a resource with the given calls.
func Deletion(kind, name string, calls ...func(context.Context) error) Change {
	return Change{Action: Delete, Kind: kind, Name: name, Do: InOrder(calls...)}
}

// Immutable is the refusal of a change that would need the resource to be replaced.
func Immutable(field string, have, want any) error {
	return fmt.Errorf("%s is %v and the file asks for %v; that needs a replacement, which Joiner does not do", field, have, want)
}

// SameSet reports whether two lists hold the same items, in any order.
func SameSet(a, b []string) bool {
	set := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	return slices.Equal(set(a), set(b))
}
