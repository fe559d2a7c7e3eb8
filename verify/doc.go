// Package verify checks and signs evidence bundles: self-contained JSON files
// that show what an AI agent did, and that nobody has changed the record since.
// It reads and writes both of Pramana's bundle types.
//
// # Checking
//
// Get the signer's key by a route that you trust, read it with [ReadPublicKey],
// and give it to [Bundle]. A nil error means that this is what the key's holder
// signed, and the [Summary] says what that is. [VerdictOf] sorts the errors into
// "tampered" and the ways of "could not check".
//
// Whoever holds the key can also sign another history. Against that, keep one of
// their checkpoints where they cannot reach it, and use [ReadCheckpoint] and
// [BundleAt]. Or give [BundleWith] a [Witness] that cosigns their checkpoints, or
// an Authority of package timestamp: the result then says by when a third party
// saw the events.
//
// One bundle cannot show that no other was held back. [Folder] checks the export
// of a whole period, and proves from the signer's log that no run is missing.
// [OpenRun] checks a bundle and returns its events, for a caller who reads them.
//
// # Signing
//
// A recorder seals each payload with [SealPayload] and each event with
// [Event.Seal], and stores the bytes. [SignRun] streams them into a bundle. One
// that also keeps a Merkle log adds each event's [LeafHash] to it, signs a
// [Checkpoint], and gives SignRun a [Proof]. [SignComparison] signs the result of
// comparing recorded runs with a changed model or prompt. [WriteListing] and
// [SignStatement] turn bundles into a folder.
//
// # Limits
//
// A bundle may be of any size: it is streamed, whatever the order of its
// members, keeping a few hundred bytes for each event. One event or payload may
// take up to 128 MiB and nest up to 1,000 levels. The other members, of which
// there may be 1,000, may take 128 MiB together.
//
// The package uses no network or environment, and reads only what it is given.
// Its functions may be called concurrently.
//
// # Compatibility
//
// A bundle that one version finds valid stays valid in every later version,
// unless that would be a security flaw. The text of faults, notes and errors may
// change. evidence-samples/FORMAT.md specifies the formats.
package verify
