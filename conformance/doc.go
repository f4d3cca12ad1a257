// Package conformance holds tests that run the built command against things that we did not write: moto,
// AWS's SAM translator and aws-cdk-lib. They need the build tag conformance; see docs/contributing.md.
package conformance
