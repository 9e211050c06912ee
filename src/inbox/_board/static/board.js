// The pages work without this. It keeps them up to date, sends forms in place and adds keys.
import { watchForms } from "./forms.js";
import { watchKeys } from "./keys.js";
import { follow } from "./live.js";
import { offerNotifications } from "./notify.js";

document.documentElement.classList.add("scripted");
watchForms();
watchKeys();
offerNotifications();
follow();
