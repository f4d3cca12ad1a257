package fault

// LongestChain returns the most calls of which each began only after the one before had ended.
// With a latency on every call, its length is the number of sequential round trips.
func LongestChain(calls []Record) []Record {
	var longest []Record
	endingWith := make([][]Record, len(calls))
	for i, call := range calls {
		var before []Record
		for j, earlier := range calls[:i] {
			if !earlier.End.IsZero() && !earlier.End.After(call.Start) && len(endingWith[j]) > len(before) {
				before = endingWith[j]
			}
		}
		endingWith[i] = append(before[:len(before):len(before)], call)
		if len(endingWith[i]) > len(longest) {
			longest = endingWith[i]
		}
	}
	return longest
}
