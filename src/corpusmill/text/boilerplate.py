"""What boilerplate lines say, in English and Chinese. No pattern is about one particular site."""

from corpusmill.text.phrases import alternatives

#: The longest line, in bytes, that can be a notice. A longer one has more to say.
MAX_NOTICE = 700

_NETWORK = alternatives("""
    facebook|twitter|x|linkedin|pinterest|reddit|whatsapp|telegram|instagram|youtube|tumblr|tiktok|e-?mail
    (?:新浪|腾讯)?微博|微信(?:好友|朋友圈)?|好友|朋友圈|qq(?:空间|好友)?|豆瓣网?|人人网|脸书
""")
_NUMBER = r"\d[\d,.]*[k万]?\+?"
_PUNCTUATION = r"[\s|｜丨┊·•>»›<«‹/\\:：,，、.。…!！?？\-–—_~()（）\[\]【】〖〗→←↑↓▲▼×※◆■]"
_PAGE = r"(?:post|article|story|page|entry|topic|thread)s?"

# Labels of controls, which no author would use as a heading or a list item.
_CONTROL = alternatives(rf"""
    (?:skip|jump) to (?:the )?(?:main |primary |page )?(?:content|navigation|footer|search|sidebar|menu)
    (?:back|return|scroll|go) to (?:the )?top(?: of (?:the )?page)?|(?:top|bottom) of page
    (?:toggle|open|close) (?:main )?(?:nav|navigation|menu|sidebar)|loading(?:\.\.\.|…)
    advertisements?|(?:story|article) continues below(?: (?:this )?ad(?:vertisement)?)?|sponsored (?:links|content)
    (?:read|learn|show|load|see|view) more|continue reading|click here|click to (?:enlarge|expand|print)
    (?:share|like|print|email|tweet|pin) this(?: {_PAGE})?(?: on| with (?:your )?friends)?|share {_PAGE}
    (?:click to )?share (?:on|via|to) {_NETWORK}(?: \(opens in (?:a )?new (?:window|tab)\))?|copy link|link copied
    (?:follow|like|find) us(?: on {_NETWORK}(?:(?:,| and|, and| or) {_NETWORK})*)?|pin it on pinterest
    (?:subscribe|sign up) (?:to|for) (?:our|the) (?:free |weekly |daily |email )*
        (?:newsletters?|mailing list)(?: today| now)?
    (?:subscribe|sign up|register|shop|buy) now|add to (?:cart|basket|wish ?list)|forgot (?:your )?password
    (?:log|sign) ?in ?(?:or|/|\|) ?(?:register|sign ?up)|(?:already have|don't have) an account
    leave a (?:reply|comment)|cancel reply|post (?:a )?comment|comments are closed|no comments yet
    (?:previous|next|older|newer) {_PAGE}|[«‹←<] ?prev(?:ious)?|next ?[»›→>]|page \d+ of \d+
    (?:related|recommended|recent|popular|similar) (?:posts|articles|stories|content|links|news)
    you (?:may|might) also (?:like|enjoy|be interested in)|was this (?:page|article) helpful|edit this page
    (?:accept|reject|allow|decline) all(?: cookies)?|accept cookies|cookie (?:settings|preferences)
    manage (?:cookies|consent(?: preferences)?)|all rights reserved
    {_NUMBER} (?:comments?|likes?|views?|shares?|replies|followers)|\d+ min(?:ute)?s? read
    分享(?:本文|文章)?[到至]\s*(?:{_NETWORK}(?:[和或]{_NETWORK})*)?|分享本文|一键分享|复制链接|(?:加入|点击)收藏|收藏本[站页文]|设为首页
    (?:返回|回到?)(?:顶部|顶端|首页|列表|目录)|跳转?[到至](?:正文|主要)(?:内容)?|打印(?:本[页文稿]|此[页文])
    关闭(?:窗口|本页|页面)|(?:点击)?(?:查看|加载|阅读|展开)(?:更多|全文|原文)|更多 ?[>»]+|换一[换批]|加载中
    [上下]一[篇页章条则]|相关(?:阅读|新闻|文章|推荐|链接|报道|资讯)|(?:推荐|延伸)阅读|猜[你您]喜欢|为[你您]推荐
    热[门点](?:推荐|文章|新闻|评论)|精彩推荐|(?:最新|最热|网友|发表|我要|暂无)评论|我来说两句|关注我们
    (?:立即|免费|马上|点击)(?:登录|登入|注册|订阅)|登[录入] ?[/|] ?注册|忘记密码|手机版|电脑版|客户端下载|下载客户端
    字[号体](?:大小)?[:：][\s大中小ta+\-|【】\[\]]*|版权所有|扫一扫
    扫(?:码|描二维码)(?:关注|分享|下载)
    (?:阅读|浏览|点击|评论|点赞|收藏|转发|人气)(?:量|数|次数)? ?[(（] ?{_NUMBER} ?[)）]
    (?:阅读|浏览|点击)(?:量|数|次数)?[:：] ?{_NUMBER} ?次?
    (?:[已共]?有 ?)?{_NUMBER} ?(?:[条人](?:评论|跟[贴帖])|人参与|人阅读|次阅读|次浏览)
""")

# Entries of menus and toolbars. Alone, each could be a heading or an item of a list.
_ENTRY = alternatives(r"""
    home(?: ?page)?|about(?: us)?|contact(?: us)?|blog|news|faqs?|help|menu|search|site ?map|rss|careers|advertise
    (?:log|sign) ?(?:in|out|up)|register|subscribe|newsletter|my account|cart|shop|share|tweet|print|reply
    privacy(?: policy)?|terms(?: of (?:use|service)| (?:and|&) conditions)?|cookie policy|previous|next
    (?:网站)?首页|主页|关于(?:我们|本站)|联系(?:我们|方式)|网站(?:地图|导航|声明)|友情链接|广告(?:服务|合作)|招聘信息
    诚聘英才|加入我们|(?:版权|法律|免责)声明|隐私权?(?:政策|声明|保护)|服务(?:条款|协议)|意见反馈|帮助中心
    登[录入]|注册|退出|搜索|搜寻|订阅|分享|收藏|打印|列印|评论|回复|举报|点赞|转发|纠错|关闭|更多|广告
    新闻|资讯|财经|体育|娱乐|论坛|博客|视频|专题|房产
""")

_BUTTON = f"(?:{_ENTRY}|{_NETWORK})"
CONTROLS = (
    f"^{_PUNCTUATION}*(?:{_BUTTON}{_PUNCTUATION}+)*{_CONTROL}"
    f"(?:{_PUNCTUATION}*(?:{_CONTROL}|{_BUTTON}))*{_PUNCTUATION}*$"
)
ENTRY = rf"^{_PUNCTUATION}*{_ENTRY}{_PUNCTUATION}*$"
SEPARATOR = r"^[|｜丨┊·•»«›‹][\s|｜丨┊·•»«›‹]*$"

_CRUMB = r"[^>»›→。，.!?=;{}]+"
_ARROW = r"(?:-?>+|»|›|→)"
_ITEM = r"[^|｜丨┊·•。，,.:：=\d]+"
_BAR = r"\s*[|｜丨┊·•]\s*"
_HAN_ITEM = r"[\p{Han}a-z]+"
_GAP = r"[ \x{3000}\x{a0}\-]+"
_YEAR = r"(?:19|20)\d\d"
_COLON = r"\s*[:：/|｜丨]\s*"
_NAME = r"(?:\p{Han}{2,3}[a-z\d_]*|[a-z\d_]+)"
# `编辑` and `审核` also head an interview's turn or a step of a procedure, so only names may follow them.
_CREDIT = alternatives(rf"""
    (?:责任编辑|责编|本文编辑|值班编辑){_COLON}(?:\p{{Han}}{{1,4}}[a-z\d_]*[\s、,，]*|[a-z\d_ ]+){{0,2}}
    (?:编辑|校对|审核|审校|监制|排版){_COLON}(?:{_NAME}(?:[\s、]+{_NAME})?)?
""")

#: Whole short lines that are known by their shape. Only a line that holds the clue is tried against one.
SHAPES_BY_CLUE = {
    "[>»›→]|位置|you are here": alternatives(rf"""
        ^(?:you are here:?\s*)?home\s*{_ARROW}(?:{_CRUMB}{_ARROW})*[^>»›→]*[^.>»›→]$|^you are here:(?:.*[^.])?$
        ^(?:[您你]?的?(?:当前|现在|目前|所在)的?(?:所在)?位置|[您你]的位置)\s*[:：][^。]*(?:首页|主页|{_ARROW})[^。]*$
        ^\p{{Han}}*(?:首页|主页)\s*{_ARROW}[^。，]*$|^(?:{_CRUMB}{_ARROW})+\s*(?:正文|文章内容|新闻内容)$
    """),
    "[|｜丨┊·•]|首页|我们|网站地图": alternatives(rf"""
        ^(?:{_ITEM}{_BAR})*{_ENTRY}{_BAR}(?:{_ITEM}{_BAR})*{_ENTRY}(?:{_BAR}{_ITEM})*(?:{_BAR})?$
        ^(?:{_HAN_ITEM}{_GAP})*{_ENTRY}{_GAP}(?:{_HAN_ITEM}{_GAP})*{_ENTRY}(?:{_GAP}{_HAN_ITEM})*$
        ^\p{{Han}}*首页(?:{_GAP}{_HAN_ITEM}){{3,}}[\s|]*$
    """),
    "©|copyright|rights reserved|powered by|版权所有|[备证]": alternatives(rf"""
        ^(?:copyright\s*)?(?:©|copyright \(c\))\s*(?:(?:[^ ，。]+ ){{0,5}}{_YEAR}|.*[^.。]$)
        ^copyright:? {_YEAR}(?:[-–, ][^.]*)?\.?$
        ^(?:[^"“]*(?:copyright|©)[^"“]*[.,|-] ?|[^"“。]*(?:copyright|©)[^"“。]*{_YEAR}[^"“。]* )?
            all rights reserved(?:$|[^ ,]| [^a-z])
        ^proudly powered by [^ ]+$|^powered by [^ ]*[^ .](?: version| v?\d+\.[\dx].*)?$
        ^[^。，“”"]*\s版权所有(?:\s[^。]*)?$|^[^。，“”"的]*(?:公司|网|社)版权所有$
        ^版权所有[:：©\s,，(（](?:[^。]*$|[^。]*(?:©|必究|转载|复制|{_YEAR}))
        ^[^。，]*[京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵黔粤青藏川蜀宁琼]
            \s?(?:icp ?[备证]|公网安备) ?第?[\da-z][^。]*$
    """),
}

#: Short lines that open with a label: links to the next article, and editors' credits. A title has no full stop.
LABELLED = alternatives(rf"""
    ^[«‹←<【\[]*\s*(?:[上下]一[篇条则章](?:文章|新闻)?|(?:previous|next) (?:post|article|story))\s*[:：】\]]
        (?:[^。]*(?:[^.。]|\.\.))?$
    ^[(（【\[]?\s*(?:{_CREDIT}[\s、,，|｜丨]*)+[)）】\]]?$
""")

# What a consent banner says, and a programmer or a baker who writes "we use cookies" does not.
_BANNER = alternatives("""
    (?:your|user|best|better|great|possible|browsing|online|site) experience|consent|you (?:agree|accept)
    personali[sz]e (?:content|ads)|(?:site|our|web) traffic|analy[sz]e traffic|advertis|by continuing|you continue
    (?:privacy|cookies?) (?:policy|notice|statement)|(?:improve|enhance) (?:our|this|the) (?:(?:web)?site|service)
""")
_SITE_PURPOSE = "experience|accept|agree|personali[sz]|analy[sz]|privacy|polic[yi]|continu|traffic|improve|enhance"
_HAN_BANNER = "(?:体验|同意|接受|隐私|个性化|个人化|继续浏览)"
USES_COOKIES = alternatives(rf"""
    (?:this|our) (?:web ?)?site uses (?:[a-z-]+ )?cookies(?:\.?$|.*(?:{_SITE_PURPOSE}|consent|advertis))
    we(?: and our partners| also)? use (?:[a-z-]+ )?cookies(?:\.?$|(?:\.|,? (?:to|for|so|on|in|and)\b).*{_BANNER})
    为了?[^，。]*(?:体验|服务)，本网?站[将会]?使用\s*cookie|本网?站[将会]?使用\s*cookie.*{_HAN_BANNER}
    为了?[^，。]*[您你][^，。]*(?:体验|服务)，我们[将会]?使用\s*cookie|我们[将会]?使用\s*cookie.*[您你].*{_HAN_BANNER}
""")
_COOKIE_PURPOSE = alternatives("""
    site to function|in your browser|your consent|advertis|count visits|functionalit|how (?:you|visitors) use
    personal(?:ly)? (?:data|information|identif)
""")

_ASK = r"(?:please )?"
_THIS_TEXT = r"(?:本文|本站|本网站?|本平台|本公众号|本号|此文|该文|文章|以上(?:内容|文章|信息)|上述内容)"
# After `本文` these begin a clause about where the text is from, whereas `认为` or `指出` begin an argument.
_PROVENANCE = "(?:[为系由仅只所]|来[自源]|转[载自]|摘自|的?(?:内容|观点|版权)|部分|图片|纯属|原创)"
_DISCLAIMS = alternatives("""
    仅代表作者|作者[个本]人的?观点|并?不代表[^。，]*(?:观点|立场)|并?不代表本[网站]|不构成[^。]*投资建议
    版权[归属][^。]*所有|如有侵权|(?:未经[^。，]*)?(?:不得|禁止|谢绝)转载
""")
_SCAN = "(?:扫一扫(?:二维码)?|扫码|(?:扫描|长按|识别)[^。，]*二维码)"
_OUR_CHANNEL = r"(?:我们|公[众共][^。，]*号|微[信博]|好友|朋友圈|app|客户端|[本此全原]文|文章|本页|当前页面?)"
# A prompt ends with its object, a name, a promise or an exclamation. In prose the sentence goes on.
_PROMPT_END = alternatives(r"""
    (?:[\s:：“「【(（][^。，]*)?(?:[，,\s]*(?:获取|了解|查看|更多|每[天日]|第一时间)[^。]*|\]?[，,][^。]*[！!])?
        [。！!~)）】\]]*$
""")

#: Sentences in which a site speaks to its visitor. They may fill a paragraph, and must open it.
#: Prose can open in the same words, so each needs a second cue or must end where the notice does.
NOTICES = "^[(（【\\[]?" + alternatives(rf"""
    {USES_COOKIES}
    by (?:continuing|using|clicking|browsing)\b[^.]*\byou (?:agree|consent|accept)\b[^.]*
        \b(?:our [^.]*(?:cookie|terms|privacy)|use of (?:all )?(?:the )?cookies|terms of (?:use|service) and privacy)
    (?:these|(?:strictly )?necessary) cookies (?:are|may be|allow|enable|help) [^.]*{_COOKIE_PURPOSE}
    (?:strictly )?necessary cookies (?:are|allow|enable|help) [^.]*\b(?:web)?site\b
    (?:create an account or sign in|subscribe now) to (?:comment|keep reading)[^.]*\.?$
    your email address will not be published(?:\.|$)|this site (?:uses akismet|is protected by recaptcha)
    save my name, email|this field is for validation purposes|thank you! your submission has been received
    oops! something went wrong while submitting
    your browser does(?: not|n't) support [^.,]*(?:video|audio|frames?|script|element|tag|html5|playback)\.?$
    (?:you must (?:be )?|please )(?:log|sign)(?:ged|ed)? ?in (?:or (?:register|sign up) )?
        to (?:post|comment|reply|leave|answer|continue)[^.,]*(?:\.?$|\. (?:log|sign|click|register|not a member))
    (?:log|sign) ?in (?:or (?:register|sign up) )?to (?:post comments|comment|reply|leave a comment)[^.,]*\.?$
    {_ASK}(?:subscribe to|sign up (?:for|to)|join) our [a-z ]*(?:newsletter|mailing list)[^.]*\.?$
    {_ASK}(?:follow|like) us on {_NETWORK}\b[^.]*\.?$
    (?:please enable javascript (?:to|in your browser)|enable javascript to (?:view|use|continue|see))[^.,]*\.?$
    (?:disclaimer: )?the (?:views|opinions)(?: and opinions)? expressed
        [ ](?:here|in this (?:article|post|blog|column|piece|commentary|op-ed|publication))[^.]*
        (?:not necessarily|those of the author)
    disclaimer: the (?:views|opinions)(?: and opinions)? expressed [^.]*(?:not necessarily|those of the author)
    (?:disclosure: )?this (?:post|article|page) (?:may )?contains? affiliate links
    affiliate (?:disclaimer|disclosure):|like this (?:article|post)\? (?:subscribe|share|sign up)\b
    this material may not be published, broadcast
    (?:免责|版权|广告)声明\s*[:：】\]]\s*[^。]*(?:{_THIS_TEXT}|转载|仅供参考|{_DISCLAIMS})
    (?:[^。，：:]*[^。，：:表布出的了])?声明\s*[:：】\]]\s*[^。]*(?:{_THIS_TEXT}|本[^。，]*稿件|转载此文).*
        (?:{_DISCLAIMS}|传递更多信息|仅供[^。，]*参考|信息存储|来自(?:互联网|网络)|转载请|联系[^。]*删除)
    {_THIS_TEXT}(?:{_PROVENANCE}[^。]*[，,；]\s*|[，,]|的?(?:内容|观点)|所[刊转]载[^。，]*)?{_DISCLAIMS}
    (?:网友|所有|用户)评论仅(?:代表|供网友|供其表达)|(?:\d[、.])?凡本[网站]注明
    如有侵权[，,\s]*请(?:及时|立即|直接|尽快)?(?:与|联系|告知|通知|来信|私信|留言)
        (?:[^。，]*(?:删除|我们|本[站网]|小编)|[^。]*我们[^。]*删除|[。！]?$)
    (?:如需)?转载请(?:务必)?(?:注明|联系|保留)[^。，]*(?:，\s*(?:谢谢|否则|违者|并|未经|本文|原文)[^。]*)?。?$
    (?:[^。，]*(?:专稿|原创(?:内容|文章)?|版权所有)[，,]\s*)?未经(?:书面|本[站网][^。，]*)?(?:授权|许可|允许)[，,\s]*(?:不得|禁止|严禁|请勿)转载
        (?:[、或和及本:：][^。，]*)?(?:[，,\s]*(?:违者|否则|如需)[^。]*)?[。！!)）】\]]*$
    (?:更多[^。，！]*[，！])?(?:请|欢迎)?(?:使?用|打开)?(?:微信|手机)?{_SCAN}[，,\s]*(?:即可|[在用]手机上?)?
        (?:关注|分享|打开|查看|阅读|添加|下载)(?:[^。，]*{_OUR_CHANNEL})?{_PROMPT_END}
    (?:[^。，]*[，,])?点(?:个|击|一下)?[【“「]在看[】”」][^。]*$
    打开微信[，,][^。]*扫一扫[^。]*分享[至到][^。]*朋友圈。?$
    (?:请?用)?微信扫(?:一扫|描二维码)$
    (?:更多[^。，]*[，,]?\s*)?(?:欢迎|敬请|请)(?:扫码)?关注[^。]*(?:公众号|官方微[信博])[a-z\d_]*{_PROMPT_END}
    (?:文明上网[^。，]*[，,\s]+)?请?先?登[录入]后?(?:才能|才可以?|即可|方可|再)?(?:发表|参与|进行)?
        (?:评论|留言|回复|[回发跟][贴帖])[哦哟。！!)）】\]]*$
    文明上网[，,\s]*理性发言[，,\s]*请遵守[^。]*(?:协议|规定)》?。?$
    [您你]的浏览器不支[持援][^。，]*(?:video|audio|script|html5|[视音]频|播放|标签|框架|元素)
        (?:[，,]\s*(?:请|建议)[^。]*)?[。！.]?$
""")
