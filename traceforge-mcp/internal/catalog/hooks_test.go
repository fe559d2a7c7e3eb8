package catalog

// RoundEvents is the most events that a run may have unread, and not be long.
const RoundEvents = roundEvents
