package files

import (
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
)

// syncsAtOnce lets the file system commit many files together.
const syncsAtOnce = 32

// SyncAll makes files durable, with their names. It waits for no other writes on the machine.
func SyncAll(hostPaths []string) error {
	var folders []string
	for _, name := range hostPaths {
		folders = append(folders, filepath.Dir(name))
	}
	slices.Sort(folders)
	all := slices.Concat(hostPaths, slices.Compact(folders))

	failures := make([]error, min(syncsAtOnce, len(all)))
	var group sync.WaitGroup
	for worker := range failures {
		group.Go(func() {
			for i := worker; i < len(all) && failures[worker] == nil; i += len(failures) {
				failures[worker] = Sync(all[i])
			}
		})
	}
	group.Wait()
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}

// SyncTree is SyncAll for a folder, and all the files and folders under it.
func SyncTree(dir string) error {
	var all []string
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			all = append(all, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	return SyncAll(all)
}
