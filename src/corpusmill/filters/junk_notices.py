"""What pages say in place of their content. Each pattern is matched against one sentence."""

from corpusmill.text.boilerplate import USES_COOKIES
from corpusmill.text.phrases import alternatives

_APOLOGY = alternatives("""
    oops|whoops|(?:we're |we are )?sorry|error|warning|unfortunately|but|(?:it )?looks like|it seems
    (?:非常|十分|很)?抱歉|对不起|不好意思|哎呀|糟糕|提示|错误
""")
_START = rf"^(?:{_APOLOGY}[\s,，:：-]*)*"
# A title often ends in the site's name.
_END = r"[\s.。!！…~]*(?:[-|–_] ?[^,，。]*)?$"
_PAGE = r"(?:web ?)?(?:page|url|file|resource|article|post|content|document)"
_CHINESE_PAGE = r"(?:页面?|网页|内容|文章|文件|资源|主题|帖子|链接|网址|地址|信息|新闻)"
_THAT_YOU_WANT = r"(?:[您你](?:正在|所|要|想)*(?:访问|查找|请求|浏览|查看|寻找|搜索|找)?的|该|此|本|这个|指定的|请求的)"
_STATUS = alternatives("""
    (?:page |file |file or directory )?not found|forbidden|unauthorized|bad (?:request|gateway)|gateway time-?out
    internal server error|service (?:temporarily )?unavailable|too many requests|access (?:is )?denied
    访问被拒绝|拒绝访问|禁止访问|(?:内部)?服务器(?:内部)?错误|找不到文件或目录
""")

_ERROR = alternatives(rf"""
    (?:http )?(?:error |status )?[45]\d\d(?:\.\d+)?[\s:：–—-]*(?:error[\s:–—-]*)?(?:{_STATUS}|error|错误){_END}
    http (?:error|错误) [45]\d\d(?:\.\d+)?(?: ?[-:：]|\.?$)|(?:error )?404{_END}|{_STATUS}{_END}
    error establishing a database connection|nothing (?:was )?found{_END}
    (?:the|this|that) (?:requested )?{_PAGE}
        (?: /[^ ]*| (?:that )?you(?:'re| are| were| have)? (?:looking for|requested|trying to [a-z]+))?
        \s(?:(?:was |is )?not (?:found|available)|(?:could|can|does) ?(?:not|n't|'t) (?:be found|exist)
        |(?:is )?no longer (?:exists|available|here)|(?:might|may) have been|has been (?:moved|removed|deleted))
    we (?:could|can) ?(?:not|n't|'t) (?:seem to )?find (?:the|that|this|what) (?:{_PAGE}|you)
    you do(?: not|n't) have permission to (?:access|view)|you have been blocked
    the server encountered an internal error
    (?:this|our|the) (?:web ?)?site is (?:currently |temporarily )?
        (?:under (?:construction|maintenance)|down for maintenance|unavailable)
    (?:404[\s:：-]*)?{_THAT_YOU_WANT}?{_CHINESE_PAGE}(?:可能|当前|已经?|暂时|再也)*
        (?:不存在|未找到|没有?找到|找不到|无法(?:访问|找到|显示)|被?[删移]除|走丢|不见|失效|过期)了?(?:{_END}|[，,、或])
    (?:404[\s:：-]*)?(?:找不到|未找到|没有找到|无法找到|无法显示){_THAT_YOU_WANT}?{_CHINESE_PAGE}{_END}
    (?:网站|系统)(?:正在)?(?:维护|建设|升级)中{_END}|[您你](?:没有权限|无权|未被授权)[^，]*(?:访问|查看)
""")
_BOT_CHECK = alternatives(r"""
    (?:please )?(?:verify(?:ing)?|confirm|prove) (?:that )?you(?: are|'re) (?:a )?(?:human|not a (?:ro)?bot)
    are you a (?:robot|human)|checking (?:your browser|if the site connection)|enter the characters you see
    (?:please )?complete the (?:security check|captcha)
    (?:our systems have|we have|we've) detected unusual (?:traffic|activity)
    请先?(?:完成|进行|通过)(?:下方|以下)?的?(?:安全|人机|滑块)验证|请(?:拖动|按住|向右滑动)(?:下方)?滑块
    请输入(?:下[图方]中?的)?验证码[以后]?继续|正在(?:检查|验证)[您你]的浏览器
    (?:系统)?检测到[您你][^，]*异常|[您你]的?(?:访问|请求|操作)(?:过于|太)频繁
""")
_NEEDS_JAVASCRIPT = alternatives(r"""
    (?:please |you (?:need to|must) )?(?:enable|turn on) (?:javascript|js)(?: and cookies)?
        (?: to (?:continue|run|use|proceed|access|view (?:this|the) (?:page|site|website))
        | [io]n your| and (?:disable|refresh|reload)|[.!]?$)
    javascript (?:is|must be|seems to be) (?:currently )?(?:required|disabled|enabled|not (?:available|enabled))
    (?:this|our) (?:web ?)?(?:site|page|app|application) (?:requires|needs) javascript
    we're sorry but .* work properly without javascript
    (?:请|[您你]需要|需要)先?(?:在浏览器中)?(?:启用|开启|打开)[^，]*javascript
    [您你]的浏览器[^，]*(?:禁用|不支[持援]|未[启开])[^，]*javascript|(?:本站|本网站|本页面?|此页面)需要[^，]*javascript
""")
_PARKED = alternatives(r"""
    (?:(?:this|the) domain(?: name)?(?: [a-z\d.-]+)?|[a-z\d-]+\.[a-z.]+) (?:is|may be|has) (?:for sale|parked|expired)
    buy this domain|this (?:web )?page is parked|this account has been suspended|welcome to nginx
    (?:该|此|本|[您你](?:正在)?(?:访问)?的)域名[^，]*(?:出售|转让|[过到]期)|域名(?:正在)?(?:出售|转让|售卖)中?$
""")
_LOGIN = alternatives(rf"""
    (?:please |you (?:must|need to|have to) (?:be )?)?(?:(?:log|sign)(?:ged|ed)? ?in|subscribe|register)
        (?: or [a-z ]+)? to (?:continue|view|see|read|access)
    this (?:content|page|article|post) is (?:password[ -]protected
        |(?:only |available )*(?:for|to) (?:registered |paid |paying )?(?:members|subscribers|users)(?: only)?{_END})
    (?:请|[您你]?(?:需要|必须))?先?登[录入]后?(?:才能|才可以?|即可|方可|可|再|以)?(?:查看|继续|阅读|浏览|访问)
    请先登[录入]|[您你](?:还?没有|尚未|还未)登[录入]|(?:本文|[此该本]内容)仅[限对供](?:注册|付费)?(?:会员|用户)
""")
_COOKIES = alternatives(rf"""
    {USES_COOKIES}
    [a-z ]+ uses cookies to .*(?:your? .*experience|consent)
""")

_BY_REASON = {
    "bot_check": _BOT_CHECK,
    "error_page": _ERROR,
    "parked_domain": _PARKED,
    "needs_javascript": _NEEDS_JAVASCRIPT,
    "login_wall": _LOGIN,
    "cookie_notice": _COOKIES,
}
#: By the ledger's reason, in the order in which they are tried.
NOTICES = {reason: _START + pattern for reason, pattern in _BY_REASON.items()}
ANY_NOTICE = f"{_START}(?:{'|'.join(_BY_REASON.values())})"

#: Sentences that come with a notice. They address the visitor, and say nothing of their own.
SMALL_TALK = alternatives(r"""
    ^(?:please|try|go back|return|click|contact|by (?:continuing|clicking|using)|if you|you can)\b
    \b(?:home ?page|search (?:box|bar)|your (?:browser|consent|preferences|experience)|our (?:web ?)?site)\b
    (?:these|necessary|essential|of|all) cookies|privacy policy|all rights reserved|©|mistyped|spelling
    (?:been|was) (?:(?:re)?moved|deleted|renamed)|^we(?:'re| are)? (?:sorry|apologi|use|and our|can't|couldn't)
    ^请|您|首页|稍后|管理员|自动跳转|隐私|版权所有|[被已]删除|输入的?(?:网址|地址)|拼写|按钮|技术支持
""")
