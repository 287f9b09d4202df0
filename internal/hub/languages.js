// @ts-check
// The text of the rooms page. A language model translated it from the English.
// "{name}" stands for a value. An array has the singular and the plural.

const english = {
  title: "WorldLink rooms",
  live: "live",
  offline: "offline",
  stopping: "stopping",
  lastUpdate: "last update {time}",
  stoppingNotice: "This server is stopping, and starts no new parties. It waits for the songs under way.",
  stopsBy: "It stops by {time} at the latest.",
  joinTitle: "How to join",
  joinSteps: "Install the WorldLink mod, put this line in the game's {file}, and restart the game.",
  unlistedHint: "This lobby is unlisted: only those who know its URL see these rooms.",
  publicHint: "For a lobby that only your friends see, add {path} and a name that is hard to guess.",
  online: "online",
  lobbyPlayers: ["cab in this lobby", "cabs in this lobby"],
  openRooms: ["open room", "open rooms"],
  parties: ["party", "parties"],
  roomsTitle: "Rooms",
  noRooms: "Nobody is recruiting. A room appears here as soon as someone does.",
  noRoomsWhileStopping: "No rooms are listed while the server stops.",
  song: "Song {id}",
  open: "open",
  full: "full",
  rating: "rating {rating}",
  waiting: "Waiting for a guest",
  joined: "A guest has joined",
  roomOfFour: "{cabs} of 4 cabs; needs the mod for rooms of four",
  justOpened: "opened a moment ago",
  opened: "opened {time}",
  partiesTitle: "Playing now",
  playing: "playing",
  starting: "starting",
  more: "And {count} more.",
};

/** @type {Record<string, Record<keyof typeof english, string | string[]>>} */
const translations = {
  en: english,
  ja: {
    title: "WorldLink ルーム",
    live: "更新中",
    offline: "オフライン",
    stopping: "停止準備中",
    lastUpdate: "最終更新 {time}",
    stoppingNotice: "このサーバーは停止準備中のため、新しいマッチングは始められません。プレイ中の曲が終わるのを待っています。",
    stopsBy: "遅くとも {time} に停止します。",
    joinTitle: "参加方法",
    joinSteps: "WorldLink MOD を導入し、ゲームの {file} に次の行を書いて、ゲームを再起動してください。",
    unlistedHint: "このロビーは限定公開です。URL を知っている人だけがルームを見られます。",
    publicHint: "友達だけのロビーを作るには、URL に {path} と推測されにくい名前を付け足してください。",
    online: "オンライン",
    lobbyPlayers: "このロビーの筐体",
    openRooms: "募集中",
    parties: "プレイ中の組",
    roomsTitle: "ルーム",
    noRooms: "現在募集はありません。募集が始まるとここに表示されます。",
    noRoomsWhileStopping: "停止準備中はルームを表示しません。",
    song: "楽曲 {id}",
    open: "募集中",
    full: "満員",
    rating: "レーティング {rating}",
    waiting: "参加者を待っています",
    joined: "参加者が入りました",
    roomOfFour: "4 台中 {cabs} 台（4 人対応の MOD が必要）",
    justOpened: "たった今作成",
    opened: "{time}に作成",
    partiesTitle: "プレイ中",
    playing: "プレイ中",
    starting: "準備中",
    more: "ほか {count} 組。",
  },
  "zh-Hans": {
    title: "WorldLink 房间",
    live: "实时",
    offline: "离线",
    stopping: "即将停止",
    lastUpdate: "上次更新：{time}",
    stoppingNotice: "服务器即将停止，不再开始新的联机，正在等待进行中的乐曲结束。",
    stopsBy: "最迟于 {time} 停止。",
    joinTitle: "如何加入",
    joinSteps: "安装 WorldLink 模组，把下面这行写入游戏的 {file}，然后重启游戏。",
    unlistedHint: "此大厅不公开：只有知道网址的人才能看到这些房间。",
    publicHint: "如需仅好友可见的大厅，请在网址后加上 {path} 和一个不易猜到的名称。",
    online: "在线",
    lobbyPlayers: "本大厅的机台",
    openRooms: "招募中的房间",
    parties: "进行中的联机",
    roomsTitle: "房间",
    noRooms: "目前无人招募。有人招募时，房间会立即显示在这里。",
    noRoomsWhileStopping: "服务器停止期间不显示房间。",
    song: "乐曲 {id}",
    open: "招募中",
    full: "已满",
    rating: "Rating {rating}",
    waiting: "等待玩家加入",
    joined: "已有玩家加入",
    roomOfFour: "{cabs}/4 台（需要四人联机模组）",
    justOpened: "刚刚创建",
    opened: "{time}创建",
    partiesTitle: "正在游玩",
    playing: "游玩中",
    starting: "准备中",
    more: "另有 {count} 组。",
  },
  "zh-Hant": {
    title: "WorldLink 房間",
    live: "即時",
    offline: "離線",
    stopping: "即將停止",
    lastUpdate: "上次更新：{time}",
    stoppingNotice: "伺服器即將停止，不再開始新的連線遊玩，正在等待進行中的樂曲結束。",
    stopsBy: "最遲於 {time} 停止。",
    joinTitle: "如何加入",
    joinSteps: "安裝 WorldLink 模組，把下面這行寫入遊戲的 {file}，然後重新啟動遊戲。",
    unlistedHint: "此大廳不公開：只有知道網址的人才能看到這些房間。",
    publicHint: "如需僅好友可見的大廳，請在網址後加上 {path} 和一個不易猜到的名稱。",
    online: "線上",
    lobbyPlayers: "本大廳的機台",
    openRooms: "招募中的房間",
    parties: "進行中的連線",
    roomsTitle: "房間",
    noRooms: "目前無人招募。有人招募時，房間會立即顯示在這裡。",
    noRoomsWhileStopping: "伺服器停止期間不顯示房間。",
    song: "樂曲 {id}",
    open: "招募中",
    full: "已滿",
    rating: "Rating {rating}",
    waiting: "等待玩家加入",
    joined: "已有玩家加入",
    roomOfFour: "{cabs}/4 台（需要四人連線模組）",
    justOpened: "剛剛建立",
    opened: "{time}建立",
    partiesTitle: "正在遊玩",
    playing: "遊玩中",
    starting: "準備中",
    more: "另有 {count} 組。",
  },
};

/**
 * Returns the key in translations for the first of the language tags that has one, or "en".
 * @param {readonly string[]} tags
 * @returns {string}
 */
function selectLanguage(tags) {
  const candidates = tags.flatMap((tag) => {
    try {
      const { language, script } = new Intl.Locale(tag).maximize();
      return [`${language}-${script}`, language];
    } catch {
      return []; // a browser may pass on a system's tag that is not valid, such as en-US@posix
    }
  });
  return candidates.find((candidate) => candidate in translations) ?? "en";
}

const pageLanguage = selectLanguage(navigator.languages);

/**
 * Returns a message in the page's language, as children for el. values.count selects the plural.
 * @param {keyof typeof english} key
 * @param {Record<string, string | number | Node>} [values]
 * @returns {(string | number | Node)[]}
 */
function translate(key, values = {}) {
  const forms = [translations[pageLanguage][key]].flat();
  const form = forms[values.count === 1 ? 0 : forms.length - 1];
  return form.split(/\{(\w+)\}/).map((part, index) => (index % 2 ? values[part] : part));
}

/**
 * Returns a message whose values are no nodes as one string.
 * @param {keyof typeof english} key
 * @param {Record<string, string | number>} [values]
 * @returns {string}
 */
const translateText = (key, values) => translate(key, values).join("");
