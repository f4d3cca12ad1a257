package awsx

import "context"

// Pager is what all of the SDK's paginators have in common.
type Pager[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// EachPage visits every page of a listing.
func EachPage[Page, Options any](ctx context.Context, pages Pager[Page, Options], visit func(Page)) error {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		visit(page)
	}
	return nil
}
