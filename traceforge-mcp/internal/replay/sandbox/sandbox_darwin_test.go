package sandbox

func refusedHere(string) bool { return false }
