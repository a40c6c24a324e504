package language

import (
	"slices"
	"strings"
	"sync"
)

// alike has a group of everyday words on each line. Any word of a group may stand for another.
// After a colon come examples, which may stand for the words before it.
const alike = `job work career profession occupation employer
buy purchase order
start begin launch
finish complete end
like love enjoy favorite prefer fan
dislike hate
movie film
picture photo photograph
trip travel visit vacation holiday
live home house apartment
talk contact speak chat
study school college university class course degree major
friend buddy pal
sick ill illness
hurt injury injure pain
doctor physician
car vehicle
cost price pay fee
phone mobile
email mail
boss manager
customer client
company business firm
meeting appointment
deadline due
problem issue trouble bug
fix repair
advice advise suggest recommend tip
afraid fear scared
exercise workout gym fitness
cook bake recipe
partner spouse wife husband girlfriend boyfriend
marry wedding
born birthday
old age
hobby pastime passion
pet animal: dog cat puppy kitten pup bird fish rabbit
dog: puppy pup
family relative: mother father parent sister brother son daughter child cousin aunt uncle grandma grandpa
parent: mother father
sibling: sister brother
child: son daughter baby
food meal dish eat: breakfast lunch dinner pizza pasta salad soup chicken rice dessert
drink beverage: coffee tea beer wine juice
sport: football soccer basketball baseball tennis golf hockey swim ski surf
music: song band album concert
instrument: guitar piano violin drum
book: novel read
art: paint draw sculpture
weather: rain snow sunny cold hot`

var alikeByStem = sync.OnceValue(func() map[string][]string {
	found := map[string][]string{}
	for line := range strings.Lines(alike) {
		group, _, _ := strings.Cut(line, ":")
		for _, stem := range Terms(group) {
			others := slices.DeleteFunc(Terms(line), func(other string) bool { return other == stem })
			found[stem] = append(found[stem], others...)
		}
	}
	return found
})

// Alike returns the terms of everyday English words that people use for the same thing as a term.
func Alike(term string) []string { return slices.Clone(alikeByStem()[term]) }

// OneSlipApart reports whether two terms differ by one letter that is wrong, missing or swapped with the next.
func OneSlipApart(first, second string) bool {
	long, short := []rune(first), []rune(second)
	if len(long) < len(short) {
		long, short = short, long
	}
	for len(short) > 0 && long[0] == short[0] {
		long, short = long[1:], short[1:]
	}
	switch {
	case len(long) == 0:
		return false
	case len(long) != len(short):
		return slices.Equal(long[1:], short)
	case slices.Equal(long[1:], short[1:]):
		return true
	}
	return long[0] == short[1] && long[1] == short[0] && slices.Equal(long[2:], short[2:])
}
