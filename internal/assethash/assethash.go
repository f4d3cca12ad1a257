// Package assethash finds the hashes by which both the CDK and unfold name assets.
package assethash

// Length is that of a SHA-256 in hexadecimal.
const Length = 64

// In returns the hashes in a text, in order. A prefix that ends in a hexadecimal digit makes a run
// of such digits longer, so a hash is the end of its run.
func In[Text string | []byte](text Text) (found []string) {
	start := 0
	for i := 0; i <= len(text) && len(text)-start >= Length; i++ {
		if i < len(text) && isHexDigit(text[i]) {
			continue
		}
		if i-start >= Length {
			found = append(found, string(text[i-Length:i]))
		}
		start = i + 1
	}
	return found
}

func isHexDigit(c byte) bool { return ('0' <= c && c <= '9') || ('a' <= c && c <= 'f') }
