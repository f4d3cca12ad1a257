// Package lifecycle takes one locked stack through creates, updates, deletes, commits, rollbacks
// and recovery. It alone writes state, and it changes a resource's state only through the named
// functions in transitions.go.
//
// # States
//
// A record holds each physical resource under its own token, in one of five phases:
//
//	            beginCreate           created              displace
//	(nothing) ──────────────▶ creating ──────▶ live ◀─────────────────▶ displaced
//	    ▲      ◀──────────────                │ ▲ ▲  takeOver, reinstate    │
//	    │        notCreated      makeObsolete │ │ │ takeOver                │ makeObsolete
//	    │                                     ▼ │ └───────────┐             │
//	    └──────────────────────────────── obsolete ───────▶ retained        │
//	                 deleted                  ▲     retain                  │
//	                                          └─────────────────────────────┘
//
// adopt puts a resource that exists straight into live, and forget takes one out of any phase.
// Flags mark work that has not ended: Attempted from beginUpdate until updated or updateRefused,
// Incomplete from created until finished, and Deleting from beginDelete until deleted or
// deleteStopped. A Broken resource exists, but can only be deleted.
//
// While a deploy is in progress the record also has a Change, which keeps the last good form of
// each resource that the deploy has touched. A commit drops the Change, and a rollback returns to
// it. Each is one write, and the deletes follow from the phases.
//
// # The crash protocol
//
// The process may be killed at any moment. So before each call that changes something, the
// record must already let the next run learn what became of it:
//
//	before                   the record holds                 and recovery
//	any create or update     the template, its inputs, and    resolves the step again, as this run
//	                         a token for the step             did, and goes on as below
//	a create                 that, or the resource as         asks the provider to Find it by its
//	                         creating                         token: created, or notCreated
//	an update                that, or the new properties      leaves them as Attempted; the next
//	                         as Attempted                     update starts by finishing or undoing it
//	a provider's next call   the notes that it asked to keep  gives them back, and repeats the operation
//	a delete                 the resource as Deleting         repeats it, once its dependents have gone
//	a step that uses a       the result that gave the value   needs nothing more
//	value from an update
//
// The first row is one write for the whole plan, which keeps the journal off the critical path. A
// step is written on its own only where it could not be worked out again: its provider asks for
// that, it read something new from outside, or it follows a delete that frees its name. In the
// same way, a commit marks at once the deletes of all resources that hold no data.
//
// Results go to the journal in batches, since losing one costs only a look-up.
package lifecycle
