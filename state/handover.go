package state

// Origin says where the assets of a stack that came from CloudFormation are kept.
// Its functions and grants name those places, so moving the assets would update them all.
type Origin struct {
	// CDKStores says that assets go to the CDK's bootstrap bucket and repository.
	CDKStores bool `json:"cdkStores,omitempty"`
	// Objects maps the key of one of our assets to the "bucket/key" of an object that has the same content.
	Objects map[string]string `json:"objects,omitempty"`
}

// Handover is a change of owner that takes more than one write. Running its command again finishes it.
type Handover struct {
	Kind HandoverKind `json:"kind"`
	// Moves lists the resources that are leaving for other stacks.
	Moves []Move `json:"moves,omitempty"`
}

// HandoverKind is the command that began a Handover.
type HandoverKind string

const (
	// Adopting stacks are on record, and still exist in CloudFormation.
	Adopting HandoverKind = "adopt"
	// Ejecting stacks may already exist in CloudFormation.
	Ejecting HandoverKind = "eject"
	// Refactoring stacks have resources that another stack may already hold.
	Refactoring HandoverKind = "refactor"
)

// Move is a resource on its way to another stack. It is that stack's from the moment that its record holds the token.
type Move struct {
	Token string `json:"token"`
	To    string `json:"to"`
}
