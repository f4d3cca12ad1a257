package javaregexp

import "strings"

// shorthand spells out \d and its kin, which are ASCII in Java but not in .NET.
func shorthand(r rune) string {
	return map[rune]string{
		'd': `[0-9]`,
		'w': `[0-9A-Za-z_]`,
		's': `[\u0020\t-\r]`,
		'h': `[\u0020\t\u00A0\u1680\u180E\u2000-\u200A\u202F\u205F\u3000]`,
		'v': `[\n-\r\u0085\u2028\u2029]`,
	}[r]
}

// namedSet translates \p{name}. Categories and scripts are common to both dialects.
func namedSet(name string) string {
	if set, ok := map[string]string{
		"Lower": `a-z`, "Upper": `A-Z`, "Alpha": `A-Za-z`, "Digit": `0-9`, "Alnum": `0-9A-Za-z`,
		"XDigit": `0-9A-Fa-f`, "ASCII": `\u0000-\u007F`, "Graph": `!-~`, "Print": `\u0020-~`,
		"Punct": `!-/:-@\u005B-\u0060\u007B-~`, "Blank": `\u0020\t`, "Space": `\u0020\t-\r`,
		"Cntrl": `\u0000-\u001F\u007F`, "all": `\s\S`, "LD": `\p{L}\p{Nd}`, "InBasicLatin": `\u0000-\u007F`,
		"IsAlphabetic": `\p{L}\p{Nl}`, "IsLetter": `\p{L}`, "IsDigit": `\p{Nd}`, "IsPunctuation": `\p{P}`,
		"IsLowercase": `\p{Ll}`, "IsUppercase": `\p{Lu}`, "IsWhite_Space": `\s`, "IsWhiteSpace": `\s`,
		"javaLowerCase": `\p{Ll}`, "javaUpperCase": `\p{Lu}`, "javaLetter": `\p{L}`, "javaDigit": `\p{Nd}`,
		"javaLetterOrDigit": `\p{L}\p{Nd}`, "javaWhitespace": `\s`,
	}[name]; ok {
		return "[" + set + "]"
	}
	if _, value, ok := strings.Cut(name, "="); ok {
		name = value
	}
	return `\p{` + strings.TrimPrefix(name, "Is") + `}`
}
