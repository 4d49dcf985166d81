# Channels that are a web search held to some domains, or with some words added.
acl_anthology: {about: Papers on language processing, domains: [aclanthology.org]}
bilibili: {about: "Videos, in Chinese", domains: [bilibili.com]}
blogs: {about: Engineering blogs, words: blog post, aliases: [rss]}
conference_talks: {about: Recorded talks, domains: [youtube.com], words: conference talk}
crunchbase: {about: Companies and their funding, domains: [crunchbase.com]}
csdn: {about: "Developers' articles, in Chinese", domains: [csdn.net]}
devto: {about: Developers' articles, domains: [dev.to]}
douyin: {about: "Short videos, in Chinese", domains: [douyin.com]}
g2: {about: Reviews of business software, domains: [g2.com]}
google_scholar: {about: Researchers' profiles, domains: [scholar.google.com]}
infoq_cn: {about: "Engineering articles, in Chinese", domains: [infoq.cn]}
juejin: {about: "Developers' articles, in Chinese", domains: [juejin.cn]}
kr36: {about: "Technology business news, in Chinese", domains: [36kr.com], aliases: [36kr]}
linkedin: {about: People and companies, domains: [linkedin.com]}
packages: {about: Python and JavaScript packages, domains: [pypi.org, npmjs.com], aliases: [npm_pypi, npm, pypi]}
producthunt: {about: Product launches, domains: [producthunt.com]}
reddit: {about: Discussions, domains: [reddit.com]}
twitter: {about: Posts, domains: [x.com, twitter.com]}
wechat: {about: "Public accounts' articles, in Chinese", domains: [mp.weixin.qq.com]}
weibo: {about: "Posts, in Chinese", domains: [weibo.com]}
xiaohongshu: {about: "Users' experiences, in Chinese", domains: [xiaohongshu.com]}
xiaoyuzhou: {about: "Podcasts, in Chinese", domains: [xiaoyuzhoufm.com]}
xueqiu: {about: "Investors' discussions, in Chinese", domains: [xueqiu.com]}
youtube: {about: Videos, domains: [youtube.com]}
zhihu: {about: "Questions and answers, in Chinese", domains: [zhihu.com]}
