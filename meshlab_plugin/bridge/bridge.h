// What the plugin does in any version of MeshLab. It knows no filter: the manifest beside it lists them.
#pragma once

#include <dlfcn.h>

#include <QDir>
#include <QDomDocument>
#include <QTemporaryDir>
#include <QTimer>
#include <QUuid>
#include <functional>

#include "view.h"

// Each version defines these two, since one names a layer by its place in the list and the other by its id.
static RichMesh layerPicker(const QString& name, MeshModel& layer, const MeshDocument& doc,
                            const QString& label, const QString& help);
static int pickedId(const RichParameter& picker);

class Bridge {
public:
    using Log = std::function<void(GLLogStream::Levels, const std::string&)>;

    // What the last filter changed, as a mask of MeshModel.
    int changed = MeshModel::MM_NONE;

    // Makes an action for each entry of the manifest.
    explicit Bridge(QObject* plugin)
    {
        static const char inThisLibrary = 0;
        Dl_info library;
        dladdr(&inThisLibrary, &library);
        QFile file(
            QFileInfo(QFile::decodeName(library.dli_fname)).dir().absoluteFilePath("shapefilters.json"));
        manifestPath = file.fileName();
        if (file.open(QIODevice::ReadOnly))
            manifest = QJsonDocument::fromJson(file.readAll()).object();
        for (const QJsonValue& entry : manifest.value("entries").toArray())
            actions.append(new QAction(entry["title"].toString(), plugin));
        QTimer::singleShot(0, plugin, [this, plugin] { addSubmenu(plugin); });
    }

    const QList<QAction*>& menuActions() const { return actions; }

    QString text(int id, const char* key) const { return entry(id)[key].toString(); }

    // The stock submenu that lists a filter.
    template <class Plugin>
    typename Plugin::FilterClass filterClass(int id) const
    {
        const QMap<QString, int> classes = {{"Remeshing", Plugin::Remeshing},
                                            {"Smoothing", Plugin::Smoothing},
                                            {"Normal", Plugin::Normal},
                                            {"Measure", Plugin::Measure},
                                            {"MeshCreation", Plugin::MeshCreation}};
        return typename Plugin::FilterClass(classes.value(text(id, "class"), Plugin::Layer));
    }

    void fillDialog(int id, const MeshDocument& doc, RichParameterList& dialog)
    {
        // With any other mask, closing the dialog restores a saved layer, and in an empty project may crash.
        changed = MeshModel::MM_UNKNOWN;
        const QList<MeshModel*> open = layers::of(const_cast<MeshDocument&>(doc));
        for (const QJsonValue& parameter : entry(id)["parameters"].toArray()) {
            const QString name = parameter["name"].toString(), type = parameter["type"].toString();
            const QString value = parameter["value"].toString(), help = parameter["help"].toString();
            const QString label = parameter["label"].toString();
            if (type == "RichBool")
                dialog.addParam(RichBool(name, value == "true", label, help));
            else if (type == "RichEnum")
                dialog.addParam(RichEnum(name, value.toInt(), parameter["choices"].toVariant().toStringList(),
                                         label, help));
            else if (type != "RichMesh")
                dialog.addParam(RichString(name, value, label, help));
            else if (!open.isEmpty())
                dialog.addParam(
                    layerPicker(name, *open[qBound(0, value.toInt(), open.size() - 1)], doc, label, help));
        }
        QTimer::singleShot(0, actions[id], [this, id] { window::addBrowseButtons(entry(id)); });
    }

    // Runs a filter. Throws Failure, and then the layers are as they were.
    void apply(int id, const RichParameterList& given, MeshDocument& doc, const Log& log)
    {
        changed = MeshModel::MM_NONE;
        doc.meshDocStateData().create(doc);  // A script's replay leaves this out, and its view stale.
        view.beforeFilter(doc);
        const Box3m before = View::visibleBox(doc);
        QJsonObject answer;
        try {
            QStringList arguments = manifest.value("arguments").toVariant().toStringList();
            worker.ensureRunning(manifest.value("python").toString(),
                                 arguments << manifestPath << scratch.path());
            worker.send({request(id, given, doc), {}});
            answer = serve(text(id, "title"), doc);
        } catch (...) {
            worker.stop();  // It may be anywhere in the conversation.
            window::showPanel("");
            throw;
        }
        const QString printed = worker.printed();
        if (!printed.isEmpty())
            qWarning("%s", qUtf8Printable(printed));
        window::showPanel(answer["panel"].toString());
        if (answer["kind"] == "error")
            throw Failure{answer["reason"].toString()};
        view.afterFilter(doc, answer["alone"].toArray().toVariantList(), before);
        for (const QJsonValue& line : answer["figures"].toArray())
            log(GLLogStream::FILTER, html(line.toString()).toStdString());
        for (const QJsonValue& line : answer["warnings"].toArray())
            log(GLLogStream::WARNING, html(line.toString()).toStdString());
    }

    // MeshLab shows its log and its messages as HTML.
    static QString html(const QString& plain)
    {
        return plain.trimmed().toHtmlEscaped().replace('\n', "<br>");
    }

private:
    QJsonValue entry(int id) const { return manifest["entries"][id]; }

    static MeshModel& layerOf(const Message& message, MeshDocument& doc)
    {
        if (MeshModel* layer = doc.getMesh(message.fields["id"].toInt()))
            return *layer;
        throw Failure{"Python asked for a layer that is not open."};
    }

    static QJsonObject labelsOf(MeshDocument& doc)
    {
        QJsonObject labels;
        for (MeshModel* layer : layers::of(doc))
            labels[QString::number(layer->id())] = layer->label();
        return labels;
    }

    void addSubmenu(QObject* plugin)
    {
        if (!window::addMenu(manifest.value("entries").toArray(), actions))
            QTimer::singleShot(200, plugin, [this, plugin] { addSubmenu(plugin); });
    }

    QJsonObject request(int id, const RichParameterList& given, MeshDocument& doc) const
    {
        QJsonObject values;
        QDomDocument xml;
        for (const RichParameter& parameter : given) {
            if (parameter.name().contains("::"))  // MeshLab mixes in its own settings.
                continue;
            const QDomElement element = parameter.fillToXMLDocument(xml);
            const QString value = element.attribute("value");
            const bool isPicker = parameter.stringType() == "RichMesh";
            values[parameter.name()] = isPicker ? QString::number(pickedId(parameter))
                                                : element.attribute("enum_val" + value, value);
        }
        if (!doc.property("shapefilters").isValid())  // Ids repeat from one project to the next.
            doc.setProperty("shapefilters", QUuid::createUuid().toString(QUuid::Id128));
        return {{"filter", text(id, "name")},
                {"values", values},
                {"project", doc.property("shapefilters").toString()},
                {"labels", labelsOf(doc)},
                {"current", doc.mm() ? doc.mm()->id() : -1},
                {"folder", QDir::currentPath()},
                {"precision", int(sizeof(Scalarm))}};
    }

    // Answers the worker until it has finished, and returns its last word.
    QJsonObject serve(const QString& title, MeshDocument& doc)
    {
        Progress progress(title);
        QList<Message> changes;
        while (true) {
            const Message message = worker.receive(progress);
            const QString kind = message.fields["kind"].toString();
            if (kind == "progress")
                progress.report(message.fields);
            else if (kind == "read")
                worker.send(layers::read(layerOf(message, doc)));
            else if (kind == "change")
                changes.append(message);
            else if (kind == "commit") {
                progress.forbidCancelling();
                worker.send({commit(changes, message.fields["current"].toInt(), doc), {}});
            } else
                return message.fields;
        }
    }

    // Makes all changes at once. Returns the ids and labels that the layers got.
    QJsonObject commit(const QList<Message>& changes, int current, MeshDocument& doc)
    {
        QJsonObject ids;
        for (const Message& change : changes) {
            const QJsonObject& fields = change.fields;
            MeshModel* layer = fields.contains("label")
                                   ? doc.addNewMesh("", fields["label"].toString(), false)
                                   : &layerOf(change, doc);
            changed |= layers::write(*layer, change);
            if (layer->isVisible() != fields["visible"].toBool())
                doc.setVisible(layer->id(), fields["visible"].toBool());
            ids[QString::number(fields["id"].toInt())] = layer->id();
        }
        doc.setCurrentMesh(ids.value(QString::number(current)).toInt(current));
        return {{"ids", ids}, {"labels", labelsOf(doc)}};
    }

    QString manifestPath;
    QJsonObject manifest;
    QList<QAction*> actions;
    QTemporaryDir scratch;  // Where the worker keeps what must outlive a cancelled filter.
    Worker worker;
    View view;
};
