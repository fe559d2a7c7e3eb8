// Package ledger keeps events in one bbolt file, tamper-evident, for any number of
// processes at once. It is all that an auditor must trust, and knows nothing of what
// the events mean.
//
// Each trace is a hash chain, and every event is a leaf of one Merkle log. Each
// commit signs a checkpoint of the log and, beside it, the state of the index. A
// write first checks everything that it builds on against those signatures, and
// a read does the same for what it returns.
//
// The file is opened for each transaction, behind a fair lock, so an idle
// Ledger holds nothing and needs no closing.
//
// # Format
//
// Events are the only truth. They are appended and never changed. Every hash and proof
// is over the plain bytes, however they are stored. Numbers in keys are 8 bytes,
// big-endian. A trace's number is the leaf index of its first event, and an event's key
// is that number and its position in the trace, from 1. The last six bytes of an
// event's id are its leaf index.
//
//	meta          "format"      a decimal number
//	              "checkpoint"  the signed checkpoint, whose origin is the store's random id
//	              "state"       the signed state of the index
//	events        event's key   its leaf index, then its canonical JSON (package shorthand)
//	payloads      event's key   its content's canonical JSON (package payload), until it is erased
//	log           leaf index    the event's key, its leaf hash, then the hash of each subtree that it completes
//	links         node number   a node of the map that package links fills
//	records       node number   a node of the [Derived] table
//	attestations                the cosignatures and timestamps of third parties, each signed with the store's key
//	undeleted     trace number  the last erased payload that has yet to be deleted
//	reserve                     pages that an erasure may use on a full disk
//
// The index is the links and the derived table. Each is a B+tree in which a node holds
// the SHA-256 hashes of its children (package proven), so one hash vouches for every
// entry and for every absence. The state is an Ed25519 signature and then a JSON object,
// which holds both root hashes, how far each part has got, and the hash of the checkpoint
// beside it. What is signed is "traceforge index state", a line feed and that object.
//
// The file has two header pages, which commits write in turn, so if one is damaged the
// other may name the commit before the last. [Ledger.Salvage] looks for the later one.
package ledger
