package awsx

import "strings"

// NoSuchStack reports whether CloudFormation answered that a stack does not exist. It has no error code of its own for that.
func NoSuchStack(err error) bool {
	return Is(err, "ValidationError") && strings.Contains(err.Error(), "does not exist")
}
