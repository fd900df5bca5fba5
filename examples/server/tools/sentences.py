"""Seeded sentences for the comparison and the benchmark."""

import random

WORDS = """the a of and to in is that it for with as was on by at from this but not are or have they
which one you were all we when there can an your said each she do how their if will up other about
many then them these so some her would make like into time has look two more write go see number way
could people river engine market winter doctor library window harvest signal theory island network
quietly measured borrowed repaired explained unexpected asynchronous photosynthesis neighbourhood
tokenisation reimbursement thermodynamics""".split()

SPECIAL = [
    "",
    " ",
    "\t\r\n",
    "a",
    "?!...",
    "The cat sat on the mat.",
    "THE CAT SAT ON THE MAT",
    "  spaces   around and\u00a0between  ",
    "first line\r\nsecond line\nthird line",
    "Où est passé le café crème que j'ai commandé à Noël ?",
    "Cafe\u0301 with a combining accent, and café without",
    "Die Größe der Straße überrascht die Fußgänger.",
    "El niño comió piñas en la montaña.",
    "Zażółć gęślą jaźń",
    "İstanbul'da ılık bir gün",
    "Tiếng Việt có nhiều dấu.",
    "Сегодня вечером пойдёт снег.",
    "Η ΟΔΟΣ είναι κλειστή σήμερα.",
    "الطقس جميل اليوم",
    "הספר מונח על השולחן",
    "आज मौसम बहुत अच्छा है",
    "วันนี้อากาศดีมาก",
    "今天的天气非常好，我们去公园吧。",
    "東京駅まで電車で行きます。カタカナもあります。",
    "오늘 저녁에 비가 올 것 같습니다.",
    "Mixed 中文 and English テキスト 123",
    "🎉🎉🎉",
    "Great job 👍🏽, family 👨‍👩‍👧 and flag 🇯🇵",
    "zero\u200bwidth, soft\u00adhyphen, nul\x00 and \ufffd",
    "ﬁne ligatures, ＦＵＬＬ width and 𝓶𝓪𝓽𝓱",
    "∀ε>0 ∃δ>0: |x−a|<δ ⇒ |f(x)−f(a)|<ε",
    'fn main() { println!("{:?}", vec![1, 2, 3]); }',
    "SELECT name, COUNT(*) FROM users GROUP BY name;",
    "def square(x):\n    return x ** 2  # comment",
    '<a href="https://example.com/?q=1&r=2">link</a>',
    '{"key": [true, null, "va\\"lue"]}',
    "C:\\Program Files\\app.exe --flag=value",
    "3.14159265358979 -2.5e-10 0xDEADBEEF 1,000,000",
    "2031-04-05T23:59:60Z, $19.99, 45%, 1/3",
    "[CLS] special [SEP] tokens [MASK] in [PAD] text [UNK]",
    "x" * 100,
    "x" * 101,
    "ha " * 120,
    "語" * 400,
    "1234567890 " * 100,
    "." * 1000,
    # One short of all-MiniLM-L6-v2's length, at it, and past it.
    *("river " * count for count in (253, 254, 255)),
]


def plain(count: int, shortest: int, longest: int) -> list[str]:
    """Sentences whose numbers of words are spread evenly between two bounds."""
    pick = random.Random(longest)
    lengths = (pick.randint(shortest, longest) for _ in range(count))
    return [" ".join(pick.choices(WORDS, k=length)).capitalize() + "." for length in lengths]


def varied() -> list[str]:
    """200 sentences: other scripts, code and edge cases, then plain ones of up to 2,000 words."""
    longer = plain(30, 30, 250) + plain(10, 250, 2000)
    return SPECIAL + longer + plain(200 - len(SPECIAL) - len(longer), 1, 30)
