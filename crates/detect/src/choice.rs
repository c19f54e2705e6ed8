//! Chooses among the offers, by what the user has said and how the function runs now.

use meitner_resources::{Interface, Language, Startup, rules};

use crate::offer::{Evidence, Offer};
use crate::text::{has_word, words};
use crate::{Asked, Current, Found, Project, Unsure, go, language};

/// Of a new function.
pub fn language_of(project: &Project<'_>, asked: &Asked) -> Result<Language, Unsure> {
    asked.language.map_or_else(|| language::choose(project, asked, None), Ok)
}

/// `current` is `None` for a new function.
pub fn detect(project: &Project<'_>, asked: &Asked, current: Option<&Current>) -> Result<Found, Unsure> {
    let language = match asked.language {
        Some(language) => language,
        None => language::choose(project, asked, current.map(|current| current.language))?,
    };
    let mut offers = language::offers(project, language);
    offers.sort_by_key(|offer| (offer.evidence, offer.rank));
    let found = Choice { project, language, offers, asked, current }.make()?;

    if !found.interface().fits(language) {
        return Err(Unsure::Unfit { interface: found.interface(), language });
    }
    rules::entrypoint(&found.entrypoint)?;
    found.startup.as_ref().map(Startup::check).transpose()?;
    Ok(found)
}

struct Choice<'a, 'p> {
    project: &'a Project<'p>,
    language: Language,
    /// The likeliest first.
    offers: Vec<Offer>,
    asked: &'a Asked,
    current: Option<&'a Current>,
}

impl Choice<'_, '_> {
    fn make(&self) -> Result<Found, Unsure> {
        let Asked { interface, entrypoint, command, .. } = self.asked;
        if let Some(command) = command.as_ref().filter(|command| !command.is_empty()) {
            let startup = Startup {
                interface: interface.unwrap_or(Interface::Server),
                command: Some(command.clone()),
                is_detected: false,
            };
            let entrypoint = match entrypoint {
                Some(entrypoint) => entrypoint.clone(),
                None if self.language == Language::Go => self.go_program(),
                None => String::new(),
            };
            return Ok(self.found(Some(startup), entrypoint, "the command was given"));
        }
        if let Some(interface) = *interface {
            return self.with_interface(interface);
        }
        if command.is_none()
            && let Some(kept) = self.kept()?
        {
            return Ok(kept);
        }
        match entrypoint {
            Some(entrypoint) => self.with_entrypoint(entrypoint),
            None => self.by_the_files(),
        }
    }

    /// The folder of the program that a Go server is built from, as far as that is known.
    fn go_program(&self) -> String {
        let is_server = |current: &&Current| current.startup.as_ref().is_some_and(|startup| startup.command.is_some());
        let likeliest =
            self.likeliest(|offer| offer.interface == Interface::Server && offer.evidence != Evidence::Procfile);
        let current = self.current.filter(is_server).map(|current| &current.entrypoint);
        current.or(likeliest.ok().flatten().map(|offer| &offer.entrypoint)).cloned().unwrap_or_default()
    }

    fn found(&self, startup: Option<Startup>, entrypoint: String, reason: &str) -> Found {
        Found {
            language: self.language,
            startup,
            entrypoint,
            release: crate::procfile::release_command(self.project),
            reason: reason.into(),
        }
    }

    fn take(&self, offer: &Offer, is_detected: bool) -> Found {
        let startup = Startup { interface: offer.interface, command: offer.command.clone(), is_detected };
        // Only Go's build needs to know which program the server is.
        let has_entrypoint = offer.interface != Interface::Server || self.language == Language::Go;
        self.found(Some(startup), if has_entrypoint { offer.entrypoint.clone() } else { String::new() }, &offer.reason)
    }

    fn chosen(&self, interface: Interface, entrypoint: &str, reason: &str) -> Found {
        self.found(Some(Startup { interface, ..Startup::default() }), entrypoint.into(), reason)
    }

    /// What its owner has once chosen stays, for as long as the files have it.
    fn kept(&self) -> Result<Option<Found>, Unsure> {
        let Some(current) = self.current else { return Ok(None) };
        let is_same_entrypoint = self.asked.entrypoint.as_ref().is_none_or(|asked| *asked == current.entrypoint);
        if !is_same_entrypoint || current.startup.as_ref().is_some_and(|startup| startup.is_detected) {
            return Ok(None);
        }
        let interface = current.startup.as_ref().map(|startup| startup.interface).unwrap_or_default();
        let best = self.best().ok().flatten();
        let is_gone = self.asked.entrypoint.is_none()
            && interface != Interface::Server
            && !self.seems_to_have(&current.entrypoint);
        if is_gone && best.is_some_and(|best| !(current.keeps_handler && best.is_function())) {
            return Ok(None);
        }
        let mut reason = "it is kept as it was".to_owned();
        if current.startup.is_none()
            && let Some(app) = best.filter(|best| !best.is_function())
        {
            // Nobody may ever have chosen it, and it may skip the app's authentication.
            let is_default = [self.language.default_entrypoint(), ""].contains(&current.entrypoint.as_str());
            if !is_default && self.named(&current.entrypoint).is_some_and(|offer| offer.evidence == Evidence::OnRequest)
            {
                return Err(skips_the_app(&current.entrypoint, app));
            }
            reason += &format!(", though {}; --interface {} would run that", app.reason, app.interface);
        }
        Ok(Some(self.found(current.startup.clone(), current.entrypoint.clone(), &reason)))
    }

    fn with_interface(&self, interface: Interface) -> Result<Found, Unsure> {
        let reason = "the interface was given";
        let is_alike = |offer: &Offer| match interface {
            Interface::Handler | Interface::Lambda => offer.is_function(),
            Interface::Server | Interface::Static => offer.interface == interface,
            // One of the wrong shape is refused when it loads, with the interface that fits.
            _ => {
                !matches!(offer.interface, Interface::Server | Interface::Static)
                    && offer.evidence != Evidence::OnRequest
            }
        };
        if interface == Interface::Server {
            return self.with_server();
        }
        if let Some(entrypoint) = &self.asked.entrypoint {
            return Ok(self.chosen(interface, entrypoint, reason));
        }
        if let Some(current) = self.current
            && current.startup.as_ref().map(|startup| startup.interface).unwrap_or_default() == interface
            && self.seems_to_have(&current.entrypoint)
        {
            return Ok(self.chosen(interface, &current.entrypoint, reason));
        }
        let exact = self.likeliest(|offer| offer.interface == interface && (offer.is_function() || is_alike(offer)))?;
        let offer = match exact {
            Some(offer) => Some(offer),
            None => self.likeliest(is_alike)?,
        };
        let entrypoint = offer.map_or_else(
            || language::default_entrypoint(self.project, self.language, interface),
            |offer| offer.entrypoint.clone(),
        );
        Ok(self.chosen(interface, &entrypoint, reason))
    }

    fn with_server(&self) -> Result<Found, Unsure> {
        let named = self.asked.entrypoint.as_deref();
        let is_meant =
            |offer: &Offer| offer.interface == Interface::Server && named.is_none_or(|named| self.names(named, offer));
        if let Some(current) = self.current.filter(|_| named.is_none() && self.asked.command.is_none())
            && current.startup.as_ref().is_some_and(|startup| startup.command.is_some() && !startup.is_detected)
        {
            return Ok(self.found(current.startup.clone(), current.entrypoint.clone(), "it is kept as it was"));
        }
        match self.likeliest(is_meant)? {
            Some(offer) => Ok(self.take(offer, false)),
            // Its build says what is wrong with a folder that has no main.
            None if self.language == Language::Go => Ok(self.take(&go::program_in(named.unwrap_or_default()), false)),
            None => Err(Unsure::NoCommand),
        }
    }

    fn with_entrypoint(&self, entrypoint: &str) -> Result<Found, Unsure> {
        let reason = "the entrypoint was given";
        let Some(offer) = self.named(entrypoint) else {
            let current = self.current.and_then(|current| current.startup.as_ref()).map(|startup| startup.interface);
            return match current.filter(|&interface| interface != Interface::Server) {
                Some(interface) => Ok(self.chosen(interface, entrypoint, reason)),
                None if self.language == Language::Python && entrypoint.contains(':') => Err(Unsure::Doubt(format!(
                    "{entrypoint} names an app; say which kind with --interface asgi or --interface wsgi"
                ))),
                None => Ok(self.chosen(Interface::Handler, entrypoint, reason)),
            };
        };
        if offer.is_view
            && let Some(app) = self.offers.iter().find(|offer| !offer.is_function())
        {
            return Err(skips_the_app(entrypoint, app));
        }
        Ok(match offer.interface {
            Interface::Server => self.take(offer, false),
            // Its owner has written it for the platform's own events.
            Interface::Lambda if self.current.is_some_and(|current| current.startup.is_none()) => {
                self.chosen(Interface::Handler, entrypoint, reason)
            }
            interface => self.chosen(interface, entrypoint, &offer.reason),
        })
    }

    fn by_the_files(&self) -> Result<Found, Unsure> {
        let best = self.best();
        // The entrypoint that it has settles a tie, and outlasts a new function beside it.
        if let Some(current) = self.current
            && let Some(startup) = current.startup.as_ref().filter(|startup| startup.is_detected)
            && let Some(found) = self.still_current(current, startup, &best)
        {
            if startup.interface == Interface::Handler && found.interface() == Interface::Lambda {
                return Err(Unsure::Doubt(format!(
                    "{} now looks as if it were for Lambda, whose events differ; choose with --interface lambda or --interface handler",
                    found.entrypoint
                )));
            }
            return Ok(found);
        }
        match best? {
            Some(offer) => Ok(self.take(offer, true)),
            None => {
                let entrypoint = language::default_entrypoint(self.project, self.language, Interface::Handler);
                let startup = Startup { is_detected: true, ..Startup::default() };
                Ok(self.found(Some(startup), entrypoint, "no app was found"))
            }
        }
    }

    fn still_current(
        &self,
        current: &Current,
        startup: &Startup,
        best: &Result<Option<&Offer>, Unsure>,
    ) -> Option<Found> {
        let own = self.named(&current.entrypoint).filter(|offer| offer.evidence != Evidence::OnRequest);
        let is_function = matches!(startup.interface, Interface::Handler | Interface::Lambda);
        let as_before = || self.found(Some(startup.clone()), current.entrypoint.clone(), "it is kept as it was");
        match best {
            Err(Unsure::Entrypoints { .. }) => own.map(|offer| self.take(offer, true)),
            Ok(None) if startup.interface != Interface::Server => Some(as_before()),
            Ok(Some(best)) if is_function && best.is_function() => match own {
                // Code that no longer shows its style is still called as it was.
                Some(own) if own.interface == Interface::Handler => Some(as_before()),
                Some(own) => Some(self.take(own, true)),
                None => (current.keeps_handler || self.seems_to_have(&current.entrypoint)).then(as_before),
            },
            _ => None,
        }
    }

    /// The offer that may be taken unasked.
    fn best(&self) -> Result<Option<&Offer>, Unsure> {
        let best = self.likeliest(|offer| offer.evidence != Evidence::OnRequest)?;
        match best.and_then(|offer| offer.doubt.clone()) {
            Some(doubt) => Err(Unsure::Doubt(doubt)),
            None => Ok(best),
        }
    }

    fn likeliest(&self, is_wanted: impl Fn(&Offer) -> bool) -> Result<Option<&Offer>, Unsure> {
        let mut wanted = self.offers.iter().filter(|offer| is_wanted(offer));
        let Some(first) = wanted.next() else { return Ok(None) };
        let equals = wanted.take_while(|offer| (offer.evidence, offer.rank) == (first.evidence, first.rank));
        let mut candidates: Vec<_> = equals.chain([first]).map(|offer| offer.entrypoint.clone()).collect();
        candidates.sort();
        candidates.dedup();
        if candidates.len() > 1 {
            return Err(Unsure::Entrypoints { what: if first.is_function() { "handler" } else { "app" }, candidates });
        }
        Ok(Some(first))
    }

    fn named(&self, entrypoint: &str) -> Option<&Offer> {
        self.offers
            .iter()
            .filter(|offer| offer.interface != Interface::Server || !offer.entrypoint.is_empty())
            .find(|offer| self.names(entrypoint, offer))
    }

    fn names(&self, entrypoint: &str, offer: &Offer) -> bool {
        let plain = |entrypoint: &str| entrypoint.trim_start_matches("./").trim_end_matches("()").replace(':', ".");
        let (given, offered) = (plain(entrypoint), plain(&offer.entrypoint));
        let name = |entrypoint: &str| entrypoint.split_once('.').map(|(_, name)| name.to_owned());
        // The module of a single file has any name.
        let is_module_free =
            self.project.lone_file().is_some() && matches!(self.language, Language::Python | Language::Nodejs);
        given == offered
            || is_module_free && name(&given) == name(&offered)
            || self.language == Language::Python && offered == format!("main.{given}")
    }

    /// Whether each word of an entrypoint is in the path or the text of one file.
    fn seems_to_have(&self, entrypoint: &str) -> bool {
        let mut wanted = words(entrypoint).filter(|word| !word.is_empty()).peekable();
        let Some(&first) = wanted.peek() else { return true };
        let is_lone = self.project.lone_file().is_some();
        let has_module = wanted.clone().count() > 1;
        self.project.paths().any(|path| {
            if has_word(path, first) || is_lone && (has_module || first == "main") {
                let text = self.project.text(path);
                return wanted.clone().skip(1).all(|word| has_word(path, word) || has_word(&text, word));
            }
            !has_module && (is_lone || self.language.can_load(path)) && has_word(&self.project.text(path), first)
        })
    }
}

fn skips_the_app(entrypoint: &str, app: &Offer) -> Unsure {
    Unsure::Doubt(format!(
        "{}, and calling {entrypoint} alone would skip whatever guards it; choose with --interface {}, or insist with --interface handler",
        app.reason, app.interface
    ))
}
