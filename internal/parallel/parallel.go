// Package parallel runs calls side by side. No failure cancels another call,
// since that could strand a change in flight.
package parallel

import (
	"errors"

	"golang.org/x/sync/errgroup"
)

// Each runs f on all the items at once, and returns its errors by index.
func Each[T any](items []T, f func(T) error) []error { return Limited(-1, items, f) }

// Limited is [Each] with at most limit calls at a time.
func Limited[T any](limit int, items []T, f func(T) error) []error {
	_, errs := Map(limit, items, func(item T) (struct{}, error) { return struct{}{}, f(item) })
	return errs
}

// All runs the functions at once, and returns the error of the first that has one.
func All(fs ...func() error) error {
	return First(Each(fs, func(f func() error) error { return f() }))
}

// First returns the first error that is not nil.
func First(errs []error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// Distinct joins errors, and says once what several calls met alike, such as missing credentials.
func Distinct(errs ...error) error {
	var distinct []error
	seen := map[string]bool{}
	for _, err := range errs {
		if err != nil && !seen[err.Error()] {
			seen[err.Error()] = true
			distinct = append(distinct, err)
		}
	}
	return errors.Join(distinct...)
}

// Map runs f on the items, at most limit at a time, and returns its results and its errors by index.
func Map[T, R any](limit int, items []T, f func(T) (R, error)) ([]R, []error) {
	results := make([]R, len(items))
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			results[i], errs[i] = f(item)
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return results, errs
}
