package skills

import (
	"cmp"
	"net/url"
	"path"
	"strings"
)

// fetchSource prints $1, seen from the folder $2.
const fetchSource = `set -e
cd "$2"
if [ -d "$1" ]; then exec tar -C "$1" --exclude=.git --exclude=node_modules -cf - .; fi
if [ -f "$1" ]; then exec cat -- "$1"; fi
case $1 in
http*://*.zip | http*://*.tar | http*://*.tar.gz | http*://*.tgz | http*://*.skill)
	exec curl -fsSL --max-time 120 -- "$1" ;;
*://* | *@*:*) ;;
*) echo "there is no such file or folder" >&2; exit 1 ;;
esac
clone=$(mktemp -d)
trap 'rm -rf "$clone"' EXIT
GIT_TERMINAL_PROMPT=0 git clone -q --depth 1 -- "$1" "$clone" >&2
tar -C "$clone" --exclude=.git -cf - .`

// fetchFolder prints one folder of the repository $1. $2 is a branch, tag or commit, and then the
// folder. A branch's name may have slashes too, so each place where it could end is tried.
const fetchFolder = `set -e
export GIT_TERMINAL_PROMPT=0
clone=$(mktemp -d)
trap 'rm -rf "$clone"' EXIT
cd "$clone"
git init -q
git remote add origin "$1"
ref= folder=$2/
while :; do
	ref=${ref:+$ref/}${folder%%/*} folder=${folder#*/}
	git fetch -q --depth 1 --filter=blob:none -- origin "$ref" 2>>.git/problems && break
	if [ -z "$folder" ]; then head -n 3 .git/problems >&2; exit 1; fi
done
git sparse-checkout set --no-cone "/$folder*"
git checkout -q FETCH_HEAD
if [ ! -d "./$folder" ]; then echo "$ref has no folder $folder" >&2; exit 1; fi
tar -C "./$folder" --exclude=.git -cf - .`

// Fetch returns the command that prints a source, seen from dir, as an archive. It is run where
// the caller is, so the kernel never opens a path or a URL that the agent names.
func Fetch(dir, source string) []string {
	if repository, folder, ok := gitHubFolder(source); ok {
		return []string{"sh", "-c", fetchFolder, "sh", repository, folder}
	}
	return []string{"sh", "-c", fetchSource, "sh", source, cmp.Or(dir, ".")}
}

// gitHubFolder reads the address that a browser shows for a folder on GitHub, or for the SKILL.md in it.
func gitHubFolder(source string) (repository, refAndFolder string, ok bool) {
	u, err := url.Parse(source)
	if err != nil || strings.TrimPrefix(u.Host, "www.") != "github.com" {
		return "", "", false
	}
	// The path is /OWNER/REPOSITORY/tree/REF/FOLDER.
	words := strings.SplitN(withoutMainFile(path.Clean(u.Path)), "/", 5)
	if len(words) < 5 || (words[3] != "tree" && words[3] != "blob") {
		return "", "", false
	}
	return "https://github.com/" + words[1] + "/" + words[2] + ".git", words[4], true
}

// folderOf returns a path that ends in the name of a source's folder.
func folderOf(source string) string {
	if _, folder, ok := gitHubFolder(source); ok {
		return folder
	}
	return strings.TrimSuffix(source, ".git")
}

func withoutMainFile(name string) string {
	if strings.EqualFold(path.Base(name), mainFile) {
		return path.Dir(name)
	}
	return name
}
