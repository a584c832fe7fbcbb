// What every page runs. live.js is first, since it notes the forms as the panel served them.
import "./live.js";
import "./forms.js";
import "./controls.js";
import "./oauth.js";
