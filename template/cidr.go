package template

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

func (e *evaluator) cidr(arg *Node, pos Pos) any {
	texts := [3]string{2: "8"} // A missing size gives /24 in IPv4.
	allKnown := true
	for i, item := range arg.Items {
		var known bool
		texts[i], known = e.text(item, cidrUsage)
		allKnown = allKnown && known
	}
	if !allKnown {
		return unknownCall("Cidr", texts[0], texts[1], texts[2])
	}
	block, err := netip.ParsePrefix(texts[0])
	if err != nil {
		return e.fail(pos, "Template error: Fn::Cidr: %s is not a CIDR block", e.show(texts[0]))
	}
	count, countErr := strconv.Atoi(texts[1])
	hostBits, bitsErr := strconv.Atoi(texts[2])
	if countErr != nil || bitsErr != nil || count < 1 || count > 256 || hostBits < 0 {
		return e.fail(pos, cidrUsage)
	}
	width := block.Addr().BitLen()
	spareBits := width - block.Bits() - hostBits
	if spareBits < 0 || count > 1<<min(spareBits, 8) {
		return e.fail(pos, "Template error: Fn::Cidr: %s has no room for %s blocks of %s host bits", e.show(texts[0]), e.show(texts[1]), e.show(texts[2]))
	}
	next := new(big.Int).SetBytes(block.Masked().Addr().AsSlice())
	step := new(big.Int).Lsh(big.NewInt(1), uint(hostBits))
	blocks := make([]string, count)
	for i := range blocks {
		blocks[i] = fmt.Sprintf("%s/%d", formatAddress(next.FillBytes(make([]byte, width/8))), width-hostBits)
		next.Add(next, step)
	}
	e.s.secrets.derive(texts[0], blocks...)
	return anyList(blocks)
}

// formatAddress writes IPv6 as CloudFormation does, with all eight groups and no "::".
func formatAddress(address []byte) string {
	if len(address) == 4 {
		return netip.AddrFrom4([4]byte(address)).String()
	}
	var groups []string
	for group := range slices.Chunk(address, 2) {
		groups = append(groups, fmt.Sprintf("%x", binary.BigEndian.Uint16(group)))
	}
	return strings.Join(groups, ":")
}
