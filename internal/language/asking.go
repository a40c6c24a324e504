package language

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The words that make a question in the scripts without spaces. Where one holds another, the longer comes first.
const (
	koreanEndings = `인가요 입니까 입니다 합니까 합니다 하나요 이에요 이었어 에서는 했나요 습니까 습니다
		예요 였어 했어 했지 하지 인가 인지 에서 에게 한테 으로 부터 까지 마다 한다 하는 해요 나요 이야 이랑
		은 는 이 가 을 를 에 의 도 로 와 과 해 야 요`
	// koreanAlsoEnds are endings that are also the second half of many words.
	koreanAlsoEnds = "가의도로와과해야요"
	// A Korean word that starts with one of koreanAsking, or is one of koreanFiller, says nothing.
	koreanAsking = "언제 어디 어딨 무엇 뭐 뭔 뭘 누구 누가 어떻 어때 어떤 얼마 며칠 몇 무슨 어느 알려"
	koreanFiller = " 왜 좀 혹시 우리 시야 시에 시 해 해요 하나요 하지 했어 " +
		"돼 돼요 되나요 있어 있어요 있나요 있지 거야 "

	chineseAsking = `为什么 為什麼 什么时候 什麼時候 什么 什麼 多少 多久 怎么样 怎麼樣 怎么 怎麼 如何
		哪里 哪裡 哪儿 哪个 哪個 哪天 几点 幾點 几号 幾號 请问 請問 我们 我們 是不是 有没有 有沒有 何時 何曜日
		的 是 了 吗 嗎 呢 吧 啊 呀 啥 在 谁 誰 哪 几 幾 何`
	japaneseAsking = `でしょうか ですか ますか でしたか でした だっけ っけ です 教えて ください
		いつ どこ だれ なに なんじ なぜ なん どうして どれ どの いくら`
	// These are Thai, Lao, Khmer and Myanmar.
	alphabetAsking = `อะไร ที่ไหน เมื่อไหร่ เมื่อไร เท่าไหร่ เท่าไร อย่างไร ยังไง กี่โมง ใคร ไหน ครับ ค่ะ
		ຫຍັງ ຢູ່ໃສ ເມື່ອໃດ ໃຜ អ្វី ឯណា ពេលណា នរណា ဘယ်မှာ ဘယ်သူ ဘယ်တော့`
)

// Content cuts the question words, particles and endings out of a run of a script without spaces.
func Content(run string) []string {
	if IsKorean(run) {
		return koreanContent(run)
	}
	for word := range strings.FieldsSeq(japaneseAsking + " " + chineseAsking + " " + alphabetAsking) {
		run = strings.ReplaceAll(run, word, " ")
	}
	// Japanese writes its grammar in hiragana, but sometimes everything else too.
	parts := strings.FieldsFunc(run, func(r rune) bool { return r == ' ' || unicode.Is(unicode.Hiragana, r) })
	if len(parts) > 0 {
		return parts
	}
	for part := range strings.FieldsSeq(run) {
		if part = strings.TrimRight(part, "はがをにのかでと"); utf8.RuneCountInString(part) > 1 {
			parts = append(parts, part)
		}
	}
	return parts
}

// IsKorean reports whether a word starts in Hangul.
func IsKorean(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	return unicode.Is(unicode.Hangul, first)
}

func koreanContent(word string) []string {
	for asking := range strings.FieldsSeq(koreanAsking) {
		word, _, _ = strings.Cut(word, asking) // people often leave out the space before it
	}
	if strings.Contains(koreanFiller, " "+word+" ") {
		return nil
	}
	for ending := range strings.FieldsSeq(koreanEndings) {
		rest, cut := strings.CutSuffix(word, ending)
		if cut && (utf8.RuneCountInString(rest) > 1 || !strings.Contains(koreanAlsoEnds, ending)) {
			return strings.Fields(rest)
		}
	}
	return strings.Fields(word)
}
