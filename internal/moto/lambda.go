package moto

func (f *front) lambdaMends() map[string]mend {
	return map[string]mend{}
}
